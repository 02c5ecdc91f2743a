"""The back end for a rig: several Docker engines that are one swarm.

Swarm has the membership, the network and the standing storage nodes. Its services take no cpuset, so all
else goes through each node's own engine, where an agent runs the back end for one engine.
"""
