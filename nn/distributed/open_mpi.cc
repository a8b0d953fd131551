#include "nn/distributed/open_mpi.h"

#include <dlfcn.h>

#include <cstdlib>

#include "tensor/fail.h"

namespace tandem::internal {
namespace {

OpenMpi load_open_mpi() {
  const char* chosen = std::getenv("TANDEM_MPI_LIBRARY");
  const char* file = chosen != nullptr ? chosen : "libmpi.so.40";
  setenv("HWLOC_LIBXML", "0", /*replace=*/1);  // The package has no libxml2.
  void* library = dlopen(file, RTLD_LAZY);
  if (library == nullptr) {
    fail("distributed: cannot load Open MPI: ", dlerror(),
         "; TANDEM_MPI_LIBRARY may name its libmpi.so.40");
  }
  const auto bind = [&]<class Pointer>(Pointer& entry, const char* name) {
    entry = reinterpret_cast<Pointer>(dlsym(library, name));
    if (entry == nullptr) {
      fail("distributed: ", file, " is not Open MPI 5: it has no ", name);
    }
  };
  OpenMpi mpi{};
#define TANDEM_BIND_MPI(name) bind(mpi.name, #name);
  TANDEM_MPI_FUNCTIONS(TANDEM_BIND_MPI)
#undef TANDEM_BIND_MPI
  bind(mpi.world, "ompi_mpi_comm_world");
  bind(mpi.byte, "ompi_mpi_byte");
  bind(mpi.errors_return, "ompi_mpi_errors_return");
  bind(mpi.process_info, "opal_process_info");
  bind(mpi.pmix.init, "PMIx_Init");
  bind(mpi.pmix.finalize, "PMIx_Finalize");
  bind(mpi.pmix.put, "PMIx_Put");
  bind(mpi.pmix.commit, "PMIx_Commit");
  bind(mpi.pmix.get, "PMIx_Get");
  bind(mpi.pmix.free_values, "PMIx_Value_free");
  bind(mpi.pmix.create_infos, "PMIx_Info_create");
  bind(mpi.pmix.load_info, "PMIx_Info_load");
  bind(mpi.pmix.free_infos, "PMIx_Info_free");
  bind(mpi.pmix.error_string, "PMIx_Error_string");
  return mpi;
}

}  // namespace

const OpenMpi& open_mpi() {
  static const OpenMpi kLoaded = load_open_mpi();
  return kLoaded;
}

}  // namespace tandem::internal
