"""The paper's own algorithms: the PDE, the colour gradient, markers and the watershed."""
