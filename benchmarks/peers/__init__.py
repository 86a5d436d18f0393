"""Each network in PyTorch, in the variants that might be its fastest.

A peer starts from our weights and takes our batches ready-made. Their making is not timed.
"""

from benchmarks.peers.cnn import CnnPeer
from benchmarks.peers.inquiry import InquiryPeer
from benchmarks.peers.language import LanguagePeer
from benchmarks.peers.tagger import TaggerPeer

PEERS = {"inquiry": InquiryPeer, "diagnosis": CnnPeer, "lm": LanguagePeer, "tagger": TaggerPeer}
