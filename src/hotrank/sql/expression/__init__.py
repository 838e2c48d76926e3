"""A formula's arithmetic as SQL expressions that cannot overflow or give NULL."""
