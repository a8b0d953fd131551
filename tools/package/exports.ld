/* libtandem.so shows the namespace tandem, and nothing of what it is built on.
   tensor/cpu/process/openmp_setup.cc explains the other symbol. */
{
  global: _ZN6tandem*; _ZNK6tandem*; _ZT[ISV]N6tandem*; __gmon_start__;
  local: *;
};
