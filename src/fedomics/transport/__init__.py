"""Ways to carry opaque bytes between the hub and each party.

`memory` joins threads. Over a network, a carrier from `flare` posts `packets`, and may lose, repeat or reorder them. A
`stream` makes a reliable link of that, and a `session` keeps track of who is there.
"""
