// nvcc: -lcuda
// The driver's linker, libraries, texture references, shaped copies, oldest launch calls and lookup by name.
#include <cuda.h>
#include "expect.h"

#define PTX ".version 7.0\n.target sm_52\n.address_size 64\n"
char caller[] = PTX R"(
.extern .func (.reg .u32 r) twice(.reg .u32 x);
.global .texref table;
.visible .entry lookup(.param .u64 out, .param .u32 index) {
    .reg .u32 %i, %v<4>;
    .reg .u64 %p;
    ld.param.u32 %i, [index];
    tex.1d.v4.u32.s32 {%v0, %v1, %v2, %v3}, [table, {%i}];
    call (%v1), twice, (%v0);
    ld.param.u64 %p, [out];
    st.u32 [%p], %v1;
    ret;
})", callee[] = PTX ".visible .func (.reg .u32 r) twice(.reg .u32 x) { add.u32 r, x, x; ret; }";

int main() {
    int numbers[] = {10, 11, 12, 13, 14, 15}, back[2], *out = on_device(0);
    CUlinkState link;
    CUlibrary library;
    CUmodule module;
    CUfunction lookup;
    CUtexref table;
    CUdeviceptr texels;
    void *image;
    size_t size, pitch;
    OK(cuLinkCreate(0, nullptr, nullptr, &link));
    OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, caller, sizeof caller, "caller", 0, nullptr, nullptr));
    OK(cuLinkAddData(link, CU_JIT_INPUT_PTX, callee, sizeof callee, "callee", 0, nullptr, nullptr));
    OK(cuLinkComplete(link, &image, &size));
    OK(cuLibraryLoadData(&library, image, nullptr, nullptr, 0, nullptr, nullptr, 0));
    OK(cuLinkDestroy(link));
    OK(cuLibraryGetModule(&module, library));
    OK(cuModuleGetFunction(&lookup, module, "lookup"));

    OK(cuMemAllocPitch(&texels, &pitch, 12, 2, 4));
    CUDA_MEMCPY2D copy = {};
    copy.srcMemoryType = CU_MEMORYTYPE_HOST, copy.srcHost = numbers, copy.srcPitch = 12;
    copy.dstMemoryType = CU_MEMORYTYPE_DEVICE, copy.dstDevice = texels, copy.dstPitch = pitch;
    copy.WidthInBytes = 12, copy.Height = 2;
    OK(cuMemcpy2D(&copy));
    OK(cuMemsetD2D32(texels + 4, pitch, 99, 1, 2));
    OK(cuMemcpyDtoH(back, texels + pitch, sizeof back));
    EXPECT(back[0] == 13 && back[1] == 99);

    OK(cuModuleGetTexRef(&table, module, "table"));
    OK(cuTexRefSetAddress(&size, table, texels, 12));
    OK(cuTexRefSetFormat(table, CU_AD_FORMAT_UNSIGNED_INT32, 1));
    OK(cuFuncSetBlockShape(lookup, 1, 1, 1));
    OK(cuParamSetv(lookup, 0, &out, sizeof out));
    OK(cuParamSeti(lookup, 8, 2));
    OK(cuParamSetSize(lookup, 12));
    OK(cuLaunchGrid(lookup, 1, 1));
    EXPECT(fetch(out) == 24);

    int grid, block;
    OK(cuOccupancyMaxPotentialBlockSize(&grid, &block, lookup, nullptr, 0, 256));
    EXPECT(block == 256 && grid > 0);

    void *found;
    CUdriverProcAddressQueryResult why;
    OK(cuGetProcAddress("cuMemAlloc", &found, 12000, CU_GET_PROC_ADDRESS_DEFAULT, &why));
    EXPECT(((decltype(&cuMemAlloc))found)(&texels, 4) == CUDA_SUCCESS);
    OK(cuGetProcAddress("cuLibraryUnload", &found, 11000, CU_GET_PROC_ADDRESS_DEFAULT, &why));
    EXPECT(!found && why == CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    OK(cuGetProcAddress("cuNoSuchThing", &found, 12000, CU_GET_PROC_ADDRESS_DEFAULT, &why));
    EXPECT(!found && why == CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    OK(cuLibraryUnload(library));
    GIVES(CUDA_ERROR_INVALID_HANDLE, cuLaunchGrid(lookup, 1, 1));
    puts("ok");
}
