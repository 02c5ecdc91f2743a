"""The classes that a study is built on."""
