"""Bounds by a linear program over response types.

A unit's response type says what each variable would be at each value of its causes. The observed law is linear in
the shares of the types, and so is the estimand, so its least and greatest values solve two linear programs.

`design` is the way in. `plan` reads from the graph which variables have types, `choice` and `scales` fit that to what
is known of their `values`, and `sharpness` says whether anything is lost. `quotients` takes the estimand apart, and
`responses` and `program` write the program down. `steps` takes the unconfounded variables out of it. `solving` gives
its value at a law, and `symbolic` as a formula.
"""
