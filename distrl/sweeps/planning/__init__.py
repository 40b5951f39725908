"""From a request to named jobs, and what each is given of the machine."""
