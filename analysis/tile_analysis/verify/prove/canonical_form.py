"""One spelling for the quotients and remainders that kernels write in many ways."""

from tile_analysis.symbolic import algebra
from tile_analysis.symbolic.operations import DIVISIONS, FLOORED, QUOTIENT_OF, REMAINDER_OF, Kind, Op
from tile_analysis.symbolic.terms import ZERO, Atom, Term, of_atom
from tile_analysis.verify.prove.inequalities import Prover
from tile_analysis.verify.prove.polynomials import coefficient, divided, split_multiples

_FLOORED_TWINS: dict[Kind | Op, Op] = {Op.DIV: Op.FLOORDIV, Op.MOD: Op.FLOORMOD}


def _is_negated(term: Term) -> bool:
    return bool(term.atoms) and all(factor < 0 for _, factor in term.parts)


class CanonicalForm:
    """Rewrites terms so that equal ones look alike, as far as a prover shows that the value stays the same.

    `pid // a // b` becomes `pid // (a * b)`, and `pid - a * (pid // a)` becomes `pid % a`.
    """

    def __init__(self, prover: Prover) -> None:
        self._prover = prover
        self._atoms: dict[Atom, Term] = {}
        self._terms: dict[Term, Term] = {}

    def of(self, term: Term) -> Term:
        """The term in canonical form."""
        if term not in self._terms:
            self._terms[term] = self._rewritten(term) if any(atom.args for atom in term.atoms) else term
        return self._terms[term]

    def _rewritten(self, term: Term) -> Term:
        term = algebra.map_atoms(term, self._of_atom)
        for atom in dict.fromkeys(term.atoms):
            if atom.op in REMAINDER_OF and atom.varies:
                term = self._with_remainder(term, atom)
        return term

    def _of_atom(self, atom: Atom) -> Term:
        if not atom.args:
            return of_atom(atom)
        if atom not in self._atoms:
            arguments = [self.of(argument) for argument in atom.args]
            if atom.op & DIVISIONS:
                self._atoms[atom] = self.division(atom.op, self._reassembled(arguments[0]), arguments[1])
            else:
                self._atoms[atom] = self._decided(algebra.rebuild(atom, arguments))
        return self._atoms[atom]

    def _decided(self, term: Term) -> Term:
        """The number, if the term is the least of a number and a size that is known to reach it."""
        atom = term.atom
        if atom is not None and atom.op is Op.MIN and not atom.varies:
            for number, other in (atom.args, atom.args[::-1]):
                if number.value is not None and len(other.parts) == 1 and self._prover.at_most(number, other):
                    return number
        return term

    def division(self, op: Kind | Op, dividend: Term, divisor: Term) -> Term:
        """A quotient or a remainder of two terms that are in canonical form already."""
        if not self._prover.is_natural(divisor - 1):
            return algebra.BUILDERS[op](dividend, divisor)
        if op in _FLOORED_TWINS and self._prover.is_natural(dividend):
            op = _FLOORED_TWINS[op]
        if op is Op.FLOORDIV and not dividend.varies and _is_negated(dividend):
            return -algebra.floordiv(divisor - 1 - dividend, divisor)  # `-(-n // b)` rounds up.
        simpler = None
        if op & FLOORED:
            simpler = self._unnested(op, dividend, divisor) or self._worked_out(op, dividend, divisor)
        return simpler or algebra.BUILDERS[op](dividend, divisor)

    def _unnested(self, op: Kind | Op, dividend: Term, divisor: Term) -> Term | None:
        """`a // b // c` is `a // (b * c)`. `a % (b * c) % c` is `a % c`, and `a % (b * c) // c` is `a // c % b`."""
        inner = dividend.atom
        if inner is None or not inner.op & FLOORED:
            return None
        inner_dividend, inner_divisor = inner.args
        if inner.op is Op.FLOORDIV:
            if op is Op.FLOORDIV and self._prover.is_natural(inner_divisor - 1):
                return self.division(op, inner_dividend, inner_divisor * divisor)
            return None
        ratio = divided(inner_divisor, divisor)
        if ratio is None or not self._prover.is_natural(inner_divisor - 1):
            return None
        lower = self.division(op, inner_dividend, divisor)
        return lower if op is Op.FLOORMOD else self.division(Op.FLOORMOD, lower, ratio)

    def _worked_out(self, op: Kind | Op, dividend: Term, divisor: Term) -> Term | None:
        """`(q * b + r) // b` is `q`, and the remainder `r`, if `r` is from 0 to `b`. It may borrow one `b` to be so."""
        quotient, rest = split_multiples(dividend, divisor)
        if quotient.value is not None and (quotient == ZERO or dividend.varies or divisor.value is not None):
            return None
        for borrowed in (0, 1):
            remainder = rest + divisor * borrowed
            if self._prover.within(remainder, ZERO, divisor):
                return quotient - borrowed if op is Op.FLOORDIV else remainder
        return None

    def _reassembled(self, term: Term) -> Term:
        """Put `a` for `b * (a // b) + a % b`. That helps inside a division; in an address, the two are its digits."""
        for atom in dict.fromkeys(term.atoms):
            if atom.op in QUOTIENT_OF and (times := coefficient(term, atom)).value:
                dividend, divisor = atom.args
                upper = times * divisor * self.division(QUOTIENT_OF[atom.op], dividend, divisor)
                if upper.value is None and set(upper.parts) <= set(term.parts):
                    return self._reassembled(term - upper + times * (dividend - of_atom(atom)))
        return term

    def _with_remainder(self, term: Term, quotient: Atom) -> Term:
        """Beside `a // b`, write `a` as `b * (a // b) + a % b`, which turns `a - b * (a // b)` into a remainder."""
        dividend, divisor = quotient.args
        variables = [atom for atom in dividend.atoms if atom.varies]
        if len(variables) > 1 and all(atom.op is Op.CELL for atom in variables):
            return term  # It counts the tiles of a segment, whose two ends must stay in view.
        times = divided(coefficient(term, variables[0]), coefficient(dividend, variables[0])) if variables else None
        if times is None or not times.parts:
            return term
        rest = term - times * dividend
        if not set(variables).isdisjoint(rest.atoms):
            return term
        remainder = self.division(REMAINDER_OF[quotient.op], dividend, divisor)
        return rest + times * (divisor * of_atom(quotient) + remainder)
