/* What a compiler of CUDA 4.0 made of a small library, written out by hand, as no such compiler is packaged. It calls
 * every function that libcublas.so.4 imports, and no other. With -DVERSION=9020 it is a program for CUDA 9.2. */
#include <stddef.h>
#include <stdio.h>
#include <string.h>

typedef struct { unsigned x, y, z; } dim3;
typedef struct { int x, y, z, w, kind; } Channels;
typedef struct { int normalized, filter, address[3]; Channels channels; int reserved[16]; } TextureReference;
enum { TO_DEVICE = 1, TO_HOST = 2, FLOAT = 2 };
/* The numbers before CUDA 10.1. */
enum { INVALID_CONFIGURATION = 9, INVALID_VALUE = 11, NOT_SUPPORTED = 71 };

void **__cudaRegisterFatBinary(const void *);
void __cudaUnregisterFatBinary(void **);
void __cudaRegisterFunction(void **, const void *, const char *, const char *, int, void *, void *, void *, void *, void *);
void __cudaRegisterTexture(void **, const TextureReference *, const void *, const char *, int, int, int);
Channels cudaCreateChannelDesc(int, int, int, int, int);
int cudaBindTexture(size_t *, const TextureReference *, const void *, const Channels *, size_t);
int cudaUnbindTexture(const TextureReference *);
int cudaConfigureCall(dim3, dim3, size_t, void *), cudaSetupArgument(const void *, size_t, size_t), cudaLaunch(const void *);
int cudaEventCreateWithFlags(void **, unsigned), cudaEventRecord(void *, void *);
int cudaEventQuery(void *), cudaEventSynchronize(void *), cudaEventDestroy(void *);
int cudaMalloc(void *, size_t), cudaFree(void *), cudaMemsetAsync(void *, int, size_t, void *);
int cudaMemcpy(void *, const void *, size_t, int), cudaMemcpyAsync(void *, const void *, size_t, int, void *);
int cudaMemcpy2D(void *, size_t, const void *, size_t, size_t, size_t, int);
int cudaMemcpy2DAsync(void *, size_t, const void *, size_t, size_t, size_t, int, void *);
int cudaFuncGetAttributes(void *, const void *), cudaGetDevice(int *), cudaGetDeviceProperties(void *, int);
int cudaGetExportTable(const void **, const void *), cudaGetLastError(void), cudaThreadSynchronize(void);

static const char ptx[] =
    ".version 2.3\n.target sm_20\n.address_size 64\n"
    ".global .texref source;\n"
    ".entry axpy(.param .u64 y, .param .f32 a) {\n"
    "    .reg .u32 %r<5>;\n    .reg .u64 %rd<3>;\n    .reg .f32 %f<7>;\n"
    "    mov.u32 %r1, %tid.x;\n    mov.s32 %r2, 0;\n"
    "    tex.1d.v4.f32.s32 {%f1, %f2, %f3, %f4}, [source, {%r1, %r2, %r2, %r2}];\n"
    "    ld.param.u64 %rd1, [y];\n    mul.wide.u32 %rd2, %r1, 4;\n    add.u64 %rd1, %rd1, %rd2;\n"
    "    ld.global.f32 %f5, [%rd1+0];\n    ld.param.f32 %f6, [a];\n    fma.rn.f32 %f5, %f6, %f1, %f5;\n"
    "    st.global.f32 [%rd1+0], %f5;\n    exit;\n}\n";
static const char *const profiles[] = {"compute_20", ptx, 0, 0};
static const struct { unsigned long magic, versions[2]; const char *names[3]; const char *const *ptx; void *rest[8]; } fatbin =
    {0x1ee55a01, {4, 0}, {"", "client.cu", ""}, profiles};

static TextureReference source;
static char axpy;
static void **handle;

__attribute__((constructor)) static void load(void) {
    handle = __cudaRegisterFatBinary(&fatbin);
    __cudaRegisterFunction(handle, &axpy, "axpy", "axpy", -1, 0, 0, 0, 0, 0);
    __cudaRegisterTexture(handle, &source, 0, "source", 1, 0, 0);
}

__attribute__((destructor)) static void unload(void) { __cudaUnregisterFatBinary(handle); }

#define EXPECT(...) if (!(__VA_ARGS__)) return printf("line %d: not %s\n", __LINE__, #__VA_ARGS__), 1
#define OK(...) EXPECT((__VA_ARGS__) == 0)

static int launch(const void *kernel, unsigned threads, float *y, float a) {
    return cudaConfigureCall((dim3){1, 1, 1}, (dim3){threads, 1, 1}, 0, 0) || cudaSetupArgument(&y, 8, 0) ||
           cudaSetupArgument(&a, 4, 8) || cudaLaunch(kernel);
}

int main(void) {
    /* The struct's size, as far as it is known, and where it has the count of SMs. */
    const int size = VERSION < 5000 ? 392 : 680, sms = VERSION < 5000 ? 348 : 356;
    int device, words[256];
    memset(words, 0x55, sizeof words);
    OK(cudaGetDevice(&device) || cudaGetDeviceProperties(words, device));
    EXPECT(words[328 / 4] == 2 && words[sms / 4] == 15 && words[size / 4] == 0x55555555);
    memset(words, 0x55, sizeof words);
    OK(cudaFuncGetAttributes(words, &axpy));
    EXPECT(words[6] == 1024 && words[8] == 20 && words[VERSION < 5000 ? 10 : 14] == 0x55555555);

    float host[8] = {1, 2, 3, 4, 5, 6, 7, 8}, *x, *y;
    size_t offset;
    void *event;
    Channels channels = cudaCreateChannelDesc(32, 0, 0, 0, FLOAT);
    OK(cudaMalloc(&x, 32) || cudaMalloc(&y, 32));
    OK(cudaMemcpy(x, host, 16, TO_DEVICE) || cudaMemcpy2DAsync(x + 4, 8, host + 4, 8, 8, 2, TO_DEVICE, 0));
    OK(cudaMemcpyAsync(y, host, 32, TO_DEVICE, 0) || cudaMemsetAsync(y, 0, 16, 0));
    OK(cudaBindTexture(&offset, &source, x, &channels, 0xffffffff) || offset);
    OK(launch(&axpy, 8, y, 2));
    /* A shorter binding must not reach the launch that is queued. Up to CUDA 4.2 a string could name a kernel. */
    OK(cudaBindTexture(&offset, &source, x, &channels, 8));
    OK(launch(VERSION < 5000 ? "axpy" : &axpy, 8, y, 100) || cudaUnbindTexture(&source));
    OK(cudaEventCreateWithFlags(&event, 2) || cudaEventRecord(event, 0) || cudaEventSynchronize(event));
    OK(cudaEventQuery(event) || cudaEventDestroy(event) || cudaThreadSynchronize());
    OK(cudaMemcpy2D(host, 16, y, 16, 16, 2, TO_HOST) || cudaFree(x) || cudaFree(y));

    const void *table;
    EXPECT(launch(&axpy, 2048, y, 1) && cudaGetLastError() == INVALID_CONFIGURATION);
    EXPECT(cudaMemsetAsync(y, 0, 4, 0) == INVALID_VALUE && cudaGetExportTable(&table, words) == NOT_SUPPORTED);
    for (int i = 0; i < 8; i++) printf("%g%c", host[i], i < 7 ? ' ' : '\n');
    return fflush(stdout);
}
