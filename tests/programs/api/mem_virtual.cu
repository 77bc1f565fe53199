// nvcc: -lcuda
// Virtual memory management and shareable pools: reserving, mapping, aliasing, and handing memory to another process.
#include <cuda.h>
#include <sys/socket.h>
#include "check.h"

const char *name(CUresult r) {
    const char *text = "unknown";
    cuGetErrorName(r, &text);
    return text;
}

const size_t PAGE = 2 << 20, WORDS = PAGE / 4;
const CUmemAccessDesc READ_WRITE = {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
const auto AS_FILE = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

__global__ void add(int *p, size_t stride, int term) { p[threadIdx.x * stride] += term + threadIdx.x; }

// One end of a socket that carries a descriptor and a pool's pointer.
struct Channel {
    int socket;
    cudaMemPoolPtrExportData pointer;
    int carry(int descriptor) {
        alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
        iovec data = {&pointer, sizeof pointer};
        msghdr message = {nullptr, 0, &data, 1, control, sizeof control, 0};
        cmsghdr *header = CMSG_FIRSTHDR(&message);
        *header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(header), &descriptor, sizeof(int));
        if ((descriptor < 0 ? recvmsg(socket, &message, 0) : sendmsg(socket, &message, 0)) <= 0) exit(1);
        return *(int *)CMSG_DATA(header);
    }
};

void guest(Channel channel) {
    int descriptor = channel.carry(-1);
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    OK(cudaFree(0));
    OK(cuMemImportFromShareableHandle(&handle, (void *)(intptr_t)descriptor, AS_FILE));
    close(descriptor);
    OK(cuMemAddressReserve(&address, 2 * PAGE, 0, 0, 0));
    OK(cuMemMap(address, 2 * PAGE, 0, handle, 0));
    OK(cuMemSetAccess(address, 2 * PAGE, &READ_WRITE, 1));
    add<<<1, 2>>>((int *)address, WORDS, 1000);
    OK(cudaDeviceSynchronize());

    cudaMemPool_t pool;
    int *p;
    descriptor = channel.carry(-1);
    SHOW(cudaMemPoolImportFromShareableHandle(&pool, (void *)(intptr_t)descriptor, cudaMemHandleTypePosixFileDescriptor, 0));
    cudaMemAccessDesc access = {{cudaMemLocationTypeDevice, 0}, cudaMemAccessFlagsProtReadWrite};
    OK(cudaMemPoolSetAccess(pool, &access, 1));
    IS(cudaMallocAsync(&p, 4, pool, 0) != cudaSuccess);
    cudaMemPool_t other;
    descriptor = channel.carry(-1);
    OK(cudaMemPoolImportFromShareableHandle(&other, (void *)(intptr_t)descriptor, cudaMemHandleTypePosixFileDescriptor, 0));
    SHOW(cudaMemPoolImportPointer((void **)&p, other, &channel.pointer));
    SHOW(cudaMemPoolImportPointer((void **)&p, pool, &channel.pointer));
    add<<<1, 1>>>(p, 1, 30);
    SHOW(cudaFreeAsync(p, 0));
    OK(cudaDeviceSynchronize());
}

int main() {
    int ends[2], descriptor, supported = 0;
    socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends);
    if (fork() == 0) return close(ends[0]), guest({ends[1]}), 0;
    Channel channel = {ends[0]};
    OK(cudaFree(0));
    for (auto feature : {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED})
        IS(!cuDeviceGetAttribute(&supported, feature, 0) && supported);

    CUmemAllocationProp plain = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemAllocationProp shareable = plain, found;
    shareable.requestedHandleTypes = AS_FILE;
    size_t granule, before, after, total;
    OK(cuMemGetAllocationGranularity(&granule, &plain, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    IS(granule == PAGE);
    CUmemGenericAllocationHandle small, large, again;
    CUdeviceptr base, start;
    SHOW(cuMemCreate(&small, 1000, &plain, 0));
    SHOW(cuMemCreate(&small, 0, &plain, 0));
    SHOW(cuMemCreate(&small, 1ull << 42, &plain, 0));
    SHOW(cuMemAddressReserve(&base, 1000, 0, 0, 0));
    SHOW(cuMemAddressReserve(&base, PAGE, 3, 0, 0));
    OK(cuMemGetInfo(&before, &total));
    OK(cuMemCreate(&small, PAGE, &plain, 0));
    OK(cuMemCreate(&large, 2 * PAGE, &shareable, 0));
    OK(cuMemGetInfo(&after, &total));
    IS(before - after >= 3 * PAGE);
    OK(cuMemAddressReserve(&base, 8 * PAGE, 8 * PAGE, 0, 0));
    IS(base % (8 * PAGE) == 0);

    // The small block, the large one, and the small one again.
    OK(cuMemMap(base, PAGE, 0, small, 0));
    OK(cuMemMap(base + PAGE, 2 * PAGE, 0, large, 0));
    OK(cuMemMap(base + 3 * PAGE, PAGE, 0, small, 0));
    SHOW(cuMemMap(base, PAGE, 0, small, 0));
    SHOW(cuMemMap(base + 4 * PAGE + 512, PAGE, 0, small, 0));
    SHOW(cuMemMap(base + 4 * PAGE, 2 * PAGE, 0, small, 0));
    SHOW(cuMemMap(base + 7 * PAGE, 2 * PAGE, 0, large, 0));
    unsigned long long flags = 9;
    IS(!cuMemGetAccess(&flags, &READ_WRITE.location, base) && flags == 0);
    SHOW(cuMemSetAccess(base, 5 * PAGE, &READ_WRITE, 1));
    OK(cuMemSetAccess(base, 4 * PAGE, &READ_WRITE, 1));
    IS(!cuMemGetAccess(&flags, &READ_WRITE.location, base) && flags == 3);
    OK(cuMemGetAddressRange(&start, &total, base + 2 * PAGE));
    printf("range: page %d, %d pages\n", int((start - base) / PAGE), int(total / PAGE));
    IS(!cuMemRetainAllocationHandle(&again, (void *)(base + PAGE + 8)) && again == large);
    IS(!cuMemGetAllocationPropertiesFromHandle(&found, again) && found.requestedHandleTypes == AS_FILE);
    OK(cuMemRelease(again));
    OK(cuMemRelease(small));

    int *words = (int *)base;
    OK(cudaMemcpy(words, pattern<int>(3 * WORDS, 5).data(), 3 * PAGE, H2D));
    add<<<1, 24>>>(words, WORDS / 8, 7);
    print_hash("across three mappings", download(words, 4 * WORDS));
    IS(value(words) == value(words + 3 * WORDS));

    OK(cuMemExportToShareableHandle(&descriptor, large, AS_FILE, 0));
    channel.carry(descriptor);
    cudaMemPool_t pool;
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned, cudaMemHandleTypePosixFileDescriptor, {cudaMemLocationTypeDevice, 0}};
    int *pooled, *neighbour;
    OK(cudaDeviceGetDefaultMemPool(&pool, 0));
    SHOW(cudaMemPoolExportToShareableHandle(&descriptor, pool, cudaMemHandleTypePosixFileDescriptor, 0));
    OK(cudaMemPoolCreate(&pool, &properties));
    OK(cudaMallocAsync(&neighbour, 4, pool, 0));
    OK(cudaMallocAsync(&pooled, 4, pool, 0));
    OK(cudaMemset(pooled, 1, 4));
    OK(cudaDeviceSynchronize());
    OK(cudaMemPoolExportToShareableHandle(&descriptor, pool, cudaMemHandleTypePosixFileDescriptor, 0));
    OK(cudaMemPoolExportPointer(&channel.pointer, pooled));
    channel.carry(descriptor);
    OK(cudaMemPoolCreate(&pool, &properties));
    OK(cudaMemPoolExportToShareableHandle(&descriptor, pool, cudaMemHandleTypePosixFileDescriptor, 0));
    channel.carry(descriptor);
    wait(nullptr);
    print_hash("after the guest", download(words, 4 * WORDS));
    printf("pooled: %x\n", value(pooled));

    SHOW(cuMemAddressFree(base, 8 * PAGE));
    SHOW(cuMemUnmap(base + PAGE, PAGE));
    SHOW(cuMemUnmap(base, 3 * PAGE));
    OK(cuMemMap(base + 5 * PAGE, 2 * PAGE, 0, large, 0));
    OK(cuMemSetAccess(base + 5 * PAGE, 2 * PAGE, &READ_WRITE, 1));
    printf("mapped anew: %d %d\n", value(words + 3 * WORDS), value(words + 6 * WORDS));
    SHOW(cuMemUnmap(base + 3 * PAGE, PAGE));
    SHOW(cuMemUnmap(base + 5 * PAGE, 2 * PAGE));
    SHOW(cuMemAddressFree(base, PAGE));
    SHOW(cuMemAddressFree(base, 8 * PAGE));

    OK(cuMemAddressReserve(&base, 64ull << 30, 0, 0, 0));
    OK(cuMemMap(base + (63ull << 30), 2 * PAGE, 0, large, 0));
    OK(cuMemRelease(large));
    add<<<1, 1>>>((int *)(base + (63ull << 30)), 1, 1);
    printf("without access: %s\n", name(cudaDeviceSynchronize()));
}
