"""What two executions of a store must agree on to write the same value."""

from collections.abc import Iterable

from tile_analysis.interpret.interpreter import Trace
from tile_analysis.model import algebra
from tile_analysis.model.marks import ALTERED_SOURCE, LOADED_SOURCE, POSITION_SOURCE, Base, Mark
from tile_analysis.model.terms import Atom, Kind, Term, of_atom
from tile_analysis.model.values import UNKNOWN_SOURCE
from tile_analysis.verify.search.collisions import agree_on
from tile_analysis.verify.search.sites import Site, Sites
from tile_analysis.verify.sharing import changed_regions
from tile_analysis.verify.terms_of import all_sources


def may_differ(sites: Sites, site: Site) -> list[Term]:
    """Conditions that two executions must meet to write different values."""
    found = (_by_position(sites, site), _by_content(sites, site))
    return [algebra.negation(agree_on(each)) for each in found if each is not None]


def may_wrap_alike(sites: Sites, site: Site) -> bool:
    """Whether lanes that `index % n` sends to one cell may well hold one value.

    A kernel can wrap its index in place of masking it, and compute everything from the wrapped one. Where that goes
    through floats we cannot follow it, so we look for any use of the lane that is not wrapped, and find none.
    """
    store = site.access
    if not site.offset.mentions(Kind.LANE):
        return False
    sources = all_sources(sites.trace, store.sources)
    reads = [access for access in sites.trace.accesses if access.name in sources]
    terms = [term for access in (store, *reads) for term in (access.offset, access.mask)]
    followed = [term for term in terms if term is not None and sites.is_exact(term)]
    return len(followed) < len(terms) and not any(map(_has_unwrapped_lane, followed))


def _has_unwrapped_lane(term: Term) -> bool:
    return any(
        atom.op == Kind.LANE or (atom.op != "mod" and any(map(_has_unwrapped_lane, atom.args))) for atom in term.atoms()
    )


def is_made_by_every_program(sites: Sites, site: Site) -> bool:
    """Whether all programs make this store, once, with the same values in the same cells."""
    store = site.access
    sources = all_sources(sites.trace, store.sources)
    where = None if store.loops else _exact(sites, site, [site.offset, store.mask, store.path])
    if where is None or any(each.mentions(Kind.PROGRAM) for each in where):
        return False
    return _is_repeatable(sites.trace, sources) and not any(isinstance(each, Atom) for each in sources)


def _is_repeatable(trace: Trace, sources: set[str]) -> bool:
    changed = {None, *changed_regions(trace)}
    return sources.isdisjoint({UNKNOWN_SOURCE, *(each.name for each in trace.accesses if each.region in changed)})


def _exact(sites: Sites, site: Site, terms: Iterable[Term]) -> list[Term] | None:
    prepared = [site.prepared(each) for each in terms]
    return prepared if all(map(sites.is_exact, prepared)) else None


def _position(site: Site) -> list[Term]:
    value = site.access.value
    shape = site.access.shape if value is None or value.shape is None else value.shape
    lanes = [algebra.lane(axis) for axis, size in enumerate(reversed(shape or ())) if size.value != 1]
    return [*lanes, *(of_atom(leaf) for leaf in sorted(site.offset.leaves) if leaf.op == Kind.PASS)]


def _by_position(sites: Sites, site: Site) -> list[Term] | None:
    """The lane, and the parts of the program id that the value comes from."""
    sources = all_sources(sites.trace, site.access.sources)
    if not _is_repeatable(sites.trace, sources):
        return None
    ids = [of_atom(each) for each in sorted(sources) if isinstance(each, Atom)]
    return _exact(sites, site, [*ids, *_position(site)])


def _by_content(sites: Sites, site: Site) -> list[Term] | None:
    """The value itself, or the cells that it is computed from lane by lane."""
    trace, value = sites.trace, site.access.value
    if value is not None and value.term is not None and (itself := _exact(sites, site, [value.term])):
        return itself
    if not _is_repeatable(trace, all_sources(trace, site.access.sources)):
        return None
    reads, terms = {each.name: each for each in trace.accesses}, []
    for source in sorted(each for each in site.access.sources if not isinstance(each, Mark | Base)):
        if isinstance(source, Atom):
            terms.append(of_atom(source))
        elif source in reads and (offset := reads[source].offset) is not None:
            terms += [offset, reads[source].mask]
        elif source == POSITION_SOURCE:
            terms += [*_position(site), *(of_atom(loop.passes) for loop in site.access.loops)]
        elif source not in (LOADED_SOURCE, ALTERED_SOURCE):
            return None
    return _exact(sites, site, terms)
