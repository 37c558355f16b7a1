"""Data sets and loaders."""

from tensel.utils import data as data
