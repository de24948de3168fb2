"""One module for each query verb, imported when the verb is first used.

A module defines `SIGNATURE` and `answer(query, context) -> Result`, and imports what is heavy inside `answer`.
The model checks a query against the signature, places the handler's errors at the query, and checks `expect`.
"""
