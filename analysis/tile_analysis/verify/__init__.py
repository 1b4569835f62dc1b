"""Questions about memory: proved for all sizes, refuted by a witness, or left unknown."""
