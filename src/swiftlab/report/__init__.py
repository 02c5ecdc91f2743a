"""A summary as people read it: terminal, HTML, Markdown and CSV."""
