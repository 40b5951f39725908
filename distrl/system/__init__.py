"""What any program needs of its machine: devices, cores, memory, processes, safe files and locks."""
