"""The placement rules, one to a module. Each works on sets of nodes and exists once."""
