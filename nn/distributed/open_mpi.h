// The parts of Open MPI that Tandem calls. The library is loaded, not linked,
// and only by a process that a launcher has started.
#pragma once

#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include <cstddef>
#include <cstdint>

// clang-format off
#define TANDEM_MPI_FUNCTIONS(F) \
  F(MPI_Comm_set_errhandler) F(MPI_Error_string) F(MPI_Finalize) \
  F(MPI_Init_thread) F(MPI_Initialized) F(MPI_Iprobe) F(MPI_Irecv) \
  F(MPI_Isend) F(MPI_Query_thread) F(MPI_Recv) F(MPI_Request_free) F(MPI_Test)
// clang-format on

namespace tandem::internal {

// PMIx is how a rank talks to its launcher, and through that to other ranks
// before MPI has started. Open MPI brings the library but not its header, so
// these declarations of the PMIx standard are written out.
struct Pmix {
  struct Process {
    char job[256];
    uint32_t rank;
  };
  struct Value {
    uint16_t type;
    union {
      const char* string;
      uint32_t uint32;
      char widest[24];
    };
  };
  struct Info;
  static constexpr uint16_t kString = 3, kInt = 6;
  static constexpr uint8_t kGlobalScope = 3;
  static constexpr uint32_t kWholeJob = UINT32_MAX - 1,
                            kNoRank = UINT32_MAX - 3;

  // Those that return an int return 0, or an error's number.
  int (*init)(Process* self, Info* infos, size_t count);
  int (*finalize)(const Info* infos, size_t count);
  int (*put)(uint8_t scope, const char* key, Value* value);
  int (*commit)();
  int (*get)(const Process* of, const char* key, const Info* infos,
             size_t count, Value** value);
  void (*free_values)(Value* values, size_t count);
  Info* (*create_infos)(size_t count);
  int (*load_info)(Info* info, const char* key, const void* data,
                   uint16_t type);
  void (*free_infos)(Info* infos, size_t count);
  const char* (*error_string)(int error);
};

struct OpenMpi {
  // NOLINTNEXTLINE(bugprone-macro-parentheses)
#define TANDEM_MPI_ENTRY(name) decltype(&::name) name;
  TANDEM_MPI_FUNCTIONS(TANDEM_MPI_ENTRY)
#undef TANDEM_MPI_ENTRY

  // mpi.h's constants, which are addresses in the library.
  MPI_Comm world;
  MPI_Datatype byte;
  MPI_Errhandler errors_return;

  Pmix pmix;

  // The start of opal_process_info. If MPI_Init finds that PMIx has started, it
  // expects to find the process's name here. To end PMIx first is no way out: a
  // slow rank's leaving then breaks the others' barrier in MPI_Init.
  struct ProcessInfo {
    uint32_t own_name[2];
    Pmix::Process process;
  }* process_info;
};

// Loads it on the first call: from TANDEM_MPI_LIBRARY, or else from beside
// Tandem's other libraries.
const OpenMpi& open_mpi();

}  // namespace tandem::internal
