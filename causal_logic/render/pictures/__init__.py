"""Pictures of graphs: a `Sketch` says what to show, a `Scene` where it all lies, and each format only writes that."""
