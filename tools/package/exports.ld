/* libtandem.so shows the namespace tandem, and nothing of what it is built on. */
{
  global: _ZN6tandem*; _ZNK6tandem*; _ZT[ISV]N6tandem*;
  local: *;
};
