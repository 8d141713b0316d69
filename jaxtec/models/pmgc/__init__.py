"""PMGC-SimVP, a file per part of the paper."""

from jaxtec.models.pmgc.model import PMGC

__all__ = ["PMGC"]
