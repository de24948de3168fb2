"""The named routes: back door, sequence, front door, mediation and instruments."""
