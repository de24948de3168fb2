"""Graph files of other tools: dagitty, DOT, GML and BIF."""
