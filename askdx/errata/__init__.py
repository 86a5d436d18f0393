"""The papers' equations as printed, beside their corrections. Training never imports this."""
