"""The only code that touches Numba's internals or LLVM. Check it first when a new Numba breaks something."""
