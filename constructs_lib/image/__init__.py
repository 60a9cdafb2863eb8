"""Machine images: where they come from, and the pipeline that builds them."""
