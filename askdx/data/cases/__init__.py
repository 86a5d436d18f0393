"""From table rows to cases, and the simulator of cases."""
