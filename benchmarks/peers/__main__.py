"""Trains paper 1's LSTM in PyTorch, for its memory: python -m benchmarks.peers CASES STEPS CHUNK

With no chunks it is compiled, which is its fastest variant.
"""

import sys

import numpy as np

from benchmarks.peers import InquiryPeer
from benchmarks.peers.base import Variant
from benchmarks.workload import untrained

course, (steps, chunk) = untrained(sys.argv[1], preset="paper"), map(int, sys.argv[2:])
objective, size = course.build_objective(), course.model.settings.training.batch_size
variant = Variant("float32", compiled=not chunk, convolved=True, chunk=chunk)
peer = InquiryPeer(course.model, dict.fromkeys(course.frozen_weight_names), variant, "cpu")
for step in range(steps):
    peer.step(peer.ready(objective.collate(step * size + np.arange(size))))
