/* tensor/cpu/process/openmp_setup.cc explains the second symbol. */
{
  global: PyInit__C; __gmon_start__;
  local: *;
};
