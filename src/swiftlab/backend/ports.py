"""The ports on which the lab's servers listen. Members that share an address add their `shift`."""

PROXY = 8080
MEMCACHED = 11211
KEYSTONE = 5000
STORAGE = {"object": 6200, "container": 6201, "account": 6202}
# Memory storage has one address, which a real node may have too, so each of its nodes has ports of its own.
MEMORY_SHIFTS = (100, 110, 120)
# On a rig's proxy host. It is open only while the links are measured.
LINK_TEST = 8079
