"""Downstream consumer groups. They read `events`, write the read model, and decide nothing."""
