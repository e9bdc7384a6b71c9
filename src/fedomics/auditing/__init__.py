"""`fedomics audit`: what the totals of a real run say about each sample.

The adversary follows the protocol, sees every total, and knows the design, the library sizes and the fitted model. It
draws patients from that model (`model`), puts them through the sites' own code against the recorded `transcript`
(`replay`), and learns by regression how each sample's value follows from the totals (`attack`). It then applies that to
the real totals. So the audit covers every release about single features, of every method, without knowing any method.
"""
