"""A study between real sites.

`plan` and `invitations` are what the parties hold beforehand. `hub` and `party` are what they run, over any carrier.
`commands` runs them on FLARE's communicator, and `job` inside a FLARE system that already exists.
"""
