# @package _global_
# The papers' 200M-frame protocol, which is what schema.py's defaults and each agent's file say.
preset: paper
