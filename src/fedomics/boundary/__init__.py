"""Everything that decides what leaves a site.

Read in this order: `releases` (what may leave), `sites` (the verbs that methods have), `policy`, `history` and
`accumulation` (what a site refuses), `gate` (the one way out), `ledger`, then `ring`, `masking`, `identity`, `roster`
and `wire` (the secure sum), `hub` and `compensator`.
"""
