"""Pure decisions, with the time passed in. Routing, the last check and explain all call these."""
