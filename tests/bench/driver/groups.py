"""All the rows, and choosing among them."""

import dataclasses
import fnmatch

import core
import programs
import scale
import wide

GROUPS = (core.GROUP, programs.GROUP, scale.GROUP, wide.GROUP)


def select(names):
    """The groups, each with those of its rows that the names pick."""

    def picks(name, group, row):
        return (name == group.name or fnmatch.fnmatchcase(row.name, name)
                or fnmatch.fnmatchcase(row.name, name + "-[0-9]*"))

    for name in names:
        if not any(picks(name, group, row) for group in GROUPS for row in group.rows):
            raise ValueError(f"no group or row is named {name!r}; see --list")
    return [dataclasses.replace(group, rows=[
        row for row in group.rows if any(picks(name, group, row) for name in names or ["*"])])
        for group in GROUPS]
