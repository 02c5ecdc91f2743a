"""swiftlab: is this Swift proxy faster than that one, by how much, and can you believe it?"""

__version__ = "0.1.0"
