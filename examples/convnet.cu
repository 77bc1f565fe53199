// nvcc: -lcublas -lcurand
// A small convolutional network on cuBLAS and cuRAND, which learns to tell which way the stripes of a noisy image run.
//
//   nvcc convnet.cu -lcublas -lcurand -o convnet
//   warpsim run --stats convnet.json -- ./convnet [STEPS]
//
// The layers are a 3x3 convolution, ReLU, an average over the image, and softmax. Matrices are column-major.
#include <cublas_v2.h>
#include <curand.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(call) \
    do { \
        if (int status = (call)) fprintf(stderr, "%s failed with %d\n", #call, status), exit(1); \
    } while (0)

const int BATCH = 32, SIDE = 10, TAPS = 9, OUT = SIDE - 2, PLACES = OUT * OUT, FILTERS = 8, CLASSES = 4;
const int PATCHES = BATCH * PLACES;
const float LEARNING_RATE = 0.5f;

__device__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

// An image's class is its number modulo 4: stripes across, down, or along either diagonal.
__global__ void add_stripes(float *images) {
    int x = threadIdx.x, y = threadIdx.y, image = blockIdx.x;
    const int along[CLASSES] = {y, x, x + y, x - y};
    images[(image * SIDE + y) * SIDE + x] += (along[image % CLASSES] + image / CLASSES) & 2 ? 1 : -1;
}

// Lays out each 3x3 patch as a column, which makes the convolution a matrix product.
__global__ void unfold(const float *images, float *patches) {
    int tap = thread() % TAPS, place = thread() / TAPS % PLACES, image = thread() / TAPS / PLACES;
    patches[thread()] = images[(image * SIDE + place / OUT + tap / 3) * SIDE + place % OUT + tap % 3];
}

__global__ void pool(const float *maps, float *features) {
    float sum = 0;
    for (int place = 0; place < PLACES; place++) sum += fmaxf(0, maps[(blockIdx.x * PLACES + place) * FILTERS + threadIdx.x]);
    features[thread()] = sum / PLACES;
}

// Replaces the maps with their gradient.
__global__ void unpool(const float *feature_gradient, float *maps) {
    int filter = thread() % FILTERS, image = thread() / FILTERS / PLACES;
    maps[thread()] = maps[thread()] > 0 ? feature_gradient[image * FILTERS + filter] / PLACES : 0;
}

// Replaces each image's scores with the gradient of the mean loss, and notes its own share of that loss.
__global__ void softmax(float *scores, float *losses) {
    float *own = scores + thread() * CLASSES, most = own[0], total = 0;
    for (int c = 1; c < CLASSES; c++) most = fmaxf(most, own[c]);
    for (int c = 0; c < CLASSES; c++) total += own[c] = expf(own[c] - most);
    losses[thread()] = -logf(own[thread() % CLASSES] / total) / BATCH;
    for (int c = 0; c < CLASSES; c++) own[c] = (own[c] / total - (c == thread() % CLASSES)) / BATCH;
}

float *allocate(int count) {
    float *memory;
    CHECK(cudaMalloc(&memory, count * sizeof(float)));
    return memory;
}

int main(int argc, char **argv) {
    const int steps = argc > 1 ? atoi(argv[1]) : 60;
    cublasHandle_t blas;
    curandGenerator_t random;
    CHECK(cublasCreate(&blas));
    CHECK(curandCreateGenerator(&random, CURAND_RNG_PSEUDO_DEFAULT));

    float *images = allocate(BATCH * SIDE * SIDE), *patches = allocate(TAPS * PATCHES), *maps = allocate(FILTERS * PATCHES);
    float *features = allocate(FILTERS * BATCH), *feature_gradient = allocate(FILTERS * BATCH);
    float *scores = allocate(CLASSES * BATCH), *losses = allocate(BATCH);
    float *filters = allocate(FILTERS * TAPS), *weights = allocate(CLASSES * FILTERS);
    CHECK(curandGenerateNormal(random, filters, FILTERS * TAPS, 0, 0.3f));
    CHECK(curandGenerateNormal(random, weights, CLASSES * FILTERS, 0, 0.3f));

    // c = alpha * a * b + beta * c, where c is m by n and no matrix has padding.
    const cublasOperation_t N = CUBLAS_OP_N, T = CUBLAS_OP_T;
    auto multiply = [&](int m, int n, int k, float alpha, float *a, cublasOperation_t op_a, float *b, cublasOperation_t op_b,
                        float beta, float *c) {
        CHECK(cublasSgemm(blas, op_a, op_b, m, n, k, &alpha, a, op_a == N ? m : k, b, op_b == N ? k : n, &beta, c, m));
    };

    for (int step = 0; step <= steps; step++) {
        CHECK(curandGenerateNormal(random, images, BATCH * SIDE * SIDE, 0, 0.5f));
        add_stripes<<<BATCH, dim3(SIDE, SIDE)>>>(images);
        unfold<<<TAPS * BATCH, PLACES>>>(images, patches);
        multiply(FILTERS, PATCHES, TAPS, 1, filters, N, patches, N, 0, maps);
        pool<<<BATCH, FILTERS>>>(maps, features);
        multiply(CLASSES, BATCH, FILTERS, 1, weights, N, features, N, 0, scores);
        softmax<<<1, BATCH>>>(scores, losses);

        multiply(FILTERS, BATCH, CLASSES, 1, weights, T, scores, N, 0, feature_gradient);
        multiply(CLASSES, FILTERS, BATCH, -LEARNING_RATE, scores, N, features, T, 1, weights);
        unpool<<<FILTERS * BATCH, PLACES>>>(feature_gradient, maps);
        multiply(FILTERS, TAPS, PATCHES, -LEARNING_RATE, maps, N, patches, T, 1, filters);

        if (step % 10 == 0) {
            float loss;
            CHECK(cublasSasum(blas, BATCH, losses, 1, &loss));
            printf("step %d: loss %.4f\n", step, loss);
        }
    }
    CHECK(cudaDeviceSynchronize());
    CHECK(curandDestroyGenerator(random));
    CHECK(cublasDestroy(blas));
}
