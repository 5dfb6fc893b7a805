"""Standing jobs under `.a3s/loops`: a maker works, and a checker decides."""
