// A libcuda.so.1 with no device. cuDNN compiles its attention kernels when it
// builds a plan, and loads them through the driver. This accepts them, and
// refuses the other calls that cuDNN looks up.
namespace {

constexpr int kSuccess = 0;
constexpr int kStubLibrary = 34;  // CUDA_ERROR_STUB_LIBRARY

int loaded = 0;  // Its address is every handle.

}  // namespace

// The callers pass more arguments, which the C calling convention allows.
// NOLINTBEGIN(readability-identifier-naming)
#define TANDEM_GIVES_HANDLE(name)      \
  extern "C" int name(void** handle) { \
    *handle = &loaded;                 \
    return kSuccess;                   \
  }
#define TANDEM_DESCRIBES_ERROR(name)                      \
  extern "C" int name(int /*error*/, const char** text) { \
    *text = "there is no device";                         \
    return kSuccess;                                      \
  }
#define TANDEM_ACCEPTS(name) \
  extern "C" int name() { return kSuccess; }
#define TANDEM_REFUSES(name) \
  extern "C" int name() { return kStubLibrary; }

TANDEM_GIVES_HANDLE(cuKernelGetFunction)
TANDEM_GIVES_HANDLE(cuLibraryGetKernel)
TANDEM_GIVES_HANDLE(cuLibraryLoadData)
TANDEM_GIVES_HANDLE(cuModuleGetFunction)
TANDEM_GIVES_HANDLE(cuModuleLoadData)

TANDEM_DESCRIBES_ERROR(cuGetErrorName)
TANDEM_DESCRIBES_ERROR(cuGetErrorString)

TANDEM_ACCEPTS(cuFuncSetAttribute)
TANDEM_ACCEPTS(cuKernelSetAttribute)
TANDEM_ACCEPTS(cuLibraryUnload)
TANDEM_ACCEPTS(cuModuleUnload)

TANDEM_REFUSES(cuCtxGetCurrent)
TANDEM_REFUSES(cuCtxGetLimit)
TANDEM_REFUSES(cuCtxPopCurrent)
TANDEM_REFUSES(cuCtxPushCurrent)
TANDEM_REFUSES(cuDeviceGet)
TANDEM_REFUSES(cuDeviceGetCount)
TANDEM_REFUSES(cuDriverGetVersion)
TANDEM_REFUSES(cuInit)
TANDEM_REFUSES(cuKernelGetAttribute)
TANDEM_REFUSES(cuLaunchCooperativeKernel)
TANDEM_REFUSES(cuLaunchKernel)
TANDEM_REFUSES(cuLaunchKernelEx)
TANDEM_REFUSES(cuLibraryLoadFromFile)
TANDEM_REFUSES(cuLinkAddData)
TANDEM_REFUSES(cuLinkComplete)
TANDEM_REFUSES(cuLinkCreate)
TANDEM_REFUSES(cuLinkDestroy)
TANDEM_REFUSES(cuOccupancyMaxPotentialClusterSize)
TANDEM_REFUSES(cuStreamGetCtx)
// NOLINTEND(readability-identifier-naming)
