"""What a plan will take: its cores, memory and disk, and in a dry run its hours."""
