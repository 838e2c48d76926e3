"""Which items `recommend` may offer each viewer, and how it fills their lists."""
