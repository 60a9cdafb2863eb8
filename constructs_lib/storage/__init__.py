"""File systems that outlive the clusters that mount them."""
