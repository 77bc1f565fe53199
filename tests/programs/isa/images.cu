// nvcc: -arch=sm_75
// Texture and surface instructions beyond plain fetches: every format, odd sizes and coordinates, offsets, cubemaps,
// mipmaps, gathers and reductions. `./images dump` prints the texels and each fetch instead of hashes.
#include <string>
#include <vector>

#include "inputs.h"

#define OK(call) if (cudaError_t e = (call)) printf("%s: error %d\n", #call, (int)e), exit(1)
enum { ROWS = 512 };
struct Row { float x, y, z, w; int i, j, k, layer; };
static bool dump;

enum Fetch { ROW, PLANE, VOLUME, INTEGER, OFFSET, ROWS_, PLANES, CUBE, CUBES, LEVEL, LEVEL_3D, GRAD, RED, ALPHA, HALF,
             LOAD_CLAMP, LOAD_ZERO, LOAD_BYTE, LOAD_LAYERS, REDUCE, SURFACE_QUERY };

template <int how> __global__ void fetch(u64 image, const Row *rows, uint4 *out) {
  const Row r = rows[threadIdx.x];
  uint4 v = {};
#define DO(name, text) \
  if (how == name) \
    asm volatile("{.reg .f32 x, y, z, w, n; .reg .b32 i, j, k, l; .reg .b16 h; mov.f32 x, %5; mov.f32 y, %6; mov.f32 z, %7;" \
                 "mov.f32 w, %8; mov.f32 n, 0.0; mov.b32 i, %9; mov.b32 j, %10; mov.b32 k, %11; mov.b32 l, %12;" text ";}" \
                 : "+r"(v.x), "+r"(v.y), "+r"(v.z), "+r"(v.w) \
                 : "l"(image), "f"(r.x), "f"(r.y), "f"(r.z), "f"(r.w), "r"(r.i), "r"(r.j), "r"(r.k), "r"(r.layer));
#define TEX(name, op, rest) DO(name, op " {%0, %1, %2, %3}, [%4, " rest)
  TEX(ROW, "tex.1d.v4.u32.f32", "{x}]") TEX(PLANE, "tex.2d.v4.u32.f32", "{x, y}]") TEX(VOLUME, "tex.3d.v4.u32.f32", "{x, y, z, z}]")
  TEX(INTEGER, "tex.2d.v4.u32.s32", "{i, j}]") TEX(OFFSET, "tex.2d.v4.u32.f32", "{x, y}], {i, j}")
  TEX(ROWS_, "tex.a1d.v4.u32.f32", "{l, x}]") TEX(PLANES, "tex.a2d.v4.u32.f32", "{l, x, y, y}]")
  TEX(CUBE, "tex.cube.v4.u32.f32", "{x, y, z, z}]") TEX(CUBES, "tex.acube.v4.u32.f32", "{l, x, y, z}]")
  TEX(LEVEL, "tex.level.2d.v4.u32.f32", "{x, y}], w") TEX(LEVEL_3D, "tex.level.3d.v4.u32.f32", "{x, y, z, z}], w")
  TEX(GRAD, "tex.grad.2d.v4.u32.f32", "{x, y}], {z, n}, {n, w}")
  TEX(RED, "tld4.r.2d.v4.u32.f32", "{x, y}]") TEX(ALPHA, "tld4.a.2d.v4.u32.f32", "{x, y}]")
  DO(HALF, "tex.2d.v2.f16x2.f32 {%0, %1}, [%4, {x, y}]")
  DO(LOAD_CLAMP, "shl.b32 i, i, 4; suld.b.2d.v4.b32.clamp {%0, %1, %2, %3}, [%4, {i, j}]")
  DO(LOAD_ZERO, "shl.b32 i, i, 3; suld.b.2d.v2.b32.zero {%0, %1}, [%4, {i, j}]")
  DO(LOAD_BYTE, "suld.b.2d.b8.clamp {h}, [%4, {i, j}]; cvt.u32.u16 %0, h")
  DO(LOAD_LAYERS, "shl.b32 i, i, 2; suld.b.a2d.b32.clamp {%0}, [%4, {l, i, j, j}]; suld.b.a2d.b32.zero {%1}, [%4, {l, i, j, j}]")
  DO(REDUCE, "shl.b32 i, i, 2; sured.b.add.2d.u32.zero [%4, {i, j}], l; bar.sync 0; sured.b.min.2d.s32.clamp [%4, {i, j}], k;"
             "bar.sync 0; suld.b.2d.b32.zero {%0}, [%4, {i, j}]")
  DO(SURFACE_QUERY, "suq.width.b32 %0, [%4]; suq.height.b32 %1, [%4]; suq.depth.b32 %2, [%4]")
  out[threadIdx.x] = v;
}

#define FOUR(n) fetch<n>, fetch<n + 1>, fetch<n + 2>, fetch<n + 3>
static void (*const kernels[])(u64, const Row *, uint4 *) = {FOUR(0), FOUR(4), FOUR(8), FOUR(12), FOUR(16), fetch<20>};

enum Fill { NOISE, MODERATE, SPECIAL, INDEX, LEVELS };
const auto U = cudaChannelFormatKindUnsigned, S = cudaChannelFormatKindSigned, F = cudaChannelFormatKindFloat;

struct Case {
  cudaChannelFormatKind kind = F;
  int bits = 32, channels = 1, levels = 1;
  Fill fill = INDEX;
  cudaExtent extent = {7, 5, 0};
  unsigned flags = 0;
  cudaTextureDesc sampler = {};
  float low = -3, high = 10;
  bool odd_coordinates = false;

  Case &format(cudaChannelFormatKind k, int b, int c, Fill f) { return kind = k, bits = b, channels = c, fill = f, *this; }
  Case &size(size_t w, size_t h, size_t d, unsigned f = 0) { return extent = {w, h, d}, flags = f, *this; }
  Case &mode(int m) { for (auto &a : sampler.addressMode) a = (cudaTextureAddressMode)m; return *this; }
  Case &linear(bool on = true) { return sampler.filterMode = (cudaTextureFilterMode)on, *this; }
  Case &unit(bool on = true) { return sampler.normalizedCoords = on, low = on ? -1.5f : low, high = on ? 2.5f : high, *this; }
  Case &scaled() { return sampler.readMode = cudaReadModeNormalizedFloat, *this; }
  Case &odd() { return odd_coordinates = true, *this; }
  Case &span(float l, float h) { return low = l, high = h, *this; }
  Case &border() { const float c[] = {0.3f, -0.7f, 1.5f, 300.25f}; memcpy(sampler.borderColor, c, 16); return mode(3); }
  Case &mips(int n, bool blend, float bias = 0, float least = 0, float most = 9) {
    sampler.mipmapFilterMode = (cudaTextureFilterMode)blend, sampler.mipmapLevelBias = bias;
    return levels = n, sampler.minMipmapLevelClamp = least, sampler.maxMipmapLevelClamp = most, unit();
  }

  void upload(cudaArray_t array, int level, Rng &r) const {
    auto shrunk = [=](size_t n) { return n >> level ? n >> level : 1; };
    const cudaExtent e = {shrunk(extent.width), shrunk(extent.height), shrunk(extent.depth)};
    const Kind k = bits == 16 ? F16 : F32;
    const Edges edges(k);
    std::vector<u8> bytes(e.width * e.height * e.depth * channels * bits / 8);
    if (dump) printf("level");
    for (size_t n = 0; n < bytes.size() * 8 / bits; n++) {
      u64 x = fill == NOISE ? r.next() & ones(bits) : fill == INDEX ? Format(k).encode(n + 1 + 1000 * level)
            : fill == LEVELS ? Format(k).encode(256 * level) : draw(r, k, edges, fill == MODERATE ? 1 : r.below(8), true);
      memcpy(&bytes[n * bits / 8], &x, bits / 8);
      if (dump) printf(" %llx", x);
    }
    if (dump) puts("");
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = make_cudaPitchedPtr(bytes.data(), e.width * channels * bits / 8, e.width, e.height);
    copy.dstArray = array, copy.extent = e, copy.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&copy));
  }

  void run(const std::string &name, Fetch how) const {
    if (dump) printf("# %s\n", name.c_str());
    Rng r = {1};
    const cudaChannelFormatDesc texel = {bits, channels > 1 ? bits : 0, channels > 2 ? bits : 0, channels > 2 ? bits : 0, kind};
    cudaResourceDesc resource = {levels > 1 ? cudaResourceTypeMipmappedArray : cudaResourceTypeArray};
    if (levels > 1) { OK(cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &texel, extent, levels, flags)); }
    else { OK(cudaMalloc3DArray(&resource.res.array.array, &texel, extent, flags | (how >= LOAD_CLAMP ? cudaArraySurfaceLoadStore : 0))); }
    for (int level = 0; level < levels; level++) {
      cudaArray_t array = resource.res.array.array;
      if (levels > 1) { OK(cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level)); }
      upload(array, level, r);
    }
    u64 image;
    OK(how >= LOAD_CLAMP ? cudaCreateSurfaceObject(&image, &resource) : cudaCreateTextureObject(&image, &resource, &sampler, nullptr));

    static Row *rows;
    static uint4 *out;
    if (!rows) { OK(cudaMalloc(&rows, ROWS * sizeof *rows)); OK(cudaMalloc(&out, ROWS * sizeof *out)); }
    const float odd[] = {NAN, INFINITY, -INFINITY, 1e30f, -1e30f, 70000.3f, -70000.3f, -0.f, 1e-40f, -1e-40f, -1e-9f, 1, -1, 0.99999994f};
    auto within = [&](float l, float h) { return (float)(l + ldexp(r.next() >> 11, -53) * (h - l)); };
    auto coordinate = [&] { return odd_coordinates && r.below(2) ? odd[r.below(14)] : within(low, high); };
    std::vector<Row> in(ROWS);
    for (Row &row : in) {
      row = {coordinate(), coordinate(), coordinate(), within(-1, 5), r.below(16) - 8, r.below(16) - 8, (int)r.next(), r.below(6) - 1};
      if (how == GRAD) row.z = ldexpf(within(-1, 1), -r.below(6)), row.w = ldexpf(within(-1, 1), -r.below(6));
    }
    std::vector<uint4> got(ROWS);
    OK(cudaMemcpy(rows, in.data(), ROWS * sizeof *rows, cudaMemcpyHostToDevice));
    kernels[how]<<<1, ROWS>>>(image, rows, out);
    OK(cudaGetLastError());
    OK(cudaMemcpy(got.data(), out, ROWS * sizeof *out, cudaMemcpyDeviceToHost));
    u64 hash = 0;
    for (int n = 0; n < ROWS; n++) {
      const Row &c = in[n];
      const uint4 v = got[n];
      for (u32 word : {v.x, v.y, v.z, v.w}) hash = Rng{hash ^ word}.next();
      if (dump) printf("%.9g %.9g %.9g %.9g %d %d %d %d : %x %x %x %x\n", c.x, c.y, c.z, c.w, c.i, c.j, c.k, c.layer, v.x, v.y, v.z, v.w);
    }
    if (!dump) printf("%s %016llx\n", name.c_str(), hash);
  }
};

int main(int argc, char **) {
  dump = argc > 1;
  using std::to_string;
  for (bool linear : {false, true}) {
    const std::string f = linear ? "linear/" : "point/";
    const Case base = Case().mode(1).linear(linear);
    for (int bits : {8, 16})
      for (auto kind : {U, S}) {
        const std::string name = f + (kind == U ? "u" : "s") + to_string(bits);
        Case(base).format(kind, bits, 4, NOISE).scaled().span(0, 6).run(name, PLANE);
        Case(base).format(kind, bits, 4, NOISE).scaled().border().run(name + "/border", PLANE);
        if (!linear) Case(base).format(kind, bits, 2, NOISE).border().run(name + "/integers", PLANE);
      }
    for (int bits : {16, 32}) {
      const std::string name = f + "f" + to_string(bits);
      Case(base).format(F, bits, 4, MODERATE).span(0, 6).run(name, PLANE);
      Case(base).format(F, bits, 4, MODERATE).size(7, 5, 3).span(0, 4).run(name + "/3d", VOLUME);
      Case(base).format(F, bits, 4, SPECIAL).span(0, 6).run(name + "/special", PLANE);
      Case(base).format(F, bits, 4, MODERATE).border().run(name + "/border", PLANE);
      Case(base).format(F, bits, 4, MODERATE).run(name + "/to-half", HALF);
    }
    for (int mode = 0; mode < 4; mode++) {
      const std::string m = f + "mode" + to_string(mode);
      for (bool unit : {false, true}) {
        const std::string u = m + (unit ? "/unit" : "/texels");
        Case(base).mode(mode).unit(unit).run(u, PLANE);
        Case(base).mode(mode).unit(unit).size(3001, 0, 0).run(u + "/long", ROW);
        Case(base).mode(mode).unit(unit).odd().run(u + "/odd", PLANE);
        Case(base).mode(mode).unit(unit).run(u + "/offset", OFFSET);
        Case(base).mode(mode).unit(unit).run(u + "/integer", INTEGER);
        Case(base).mode(mode).unit(unit).format(F, 32, 4, INDEX).size(7, 5, 0, cudaArrayTextureGather).run(u + "/gather", linear ? RED : ALPHA);
      }
      Case(base).mode(mode).size(7, 0, 3, cudaArrayLayered).run(m + "/rows", ROWS_);
      Case(base).mode(mode).size(7, 5, 3, cudaArrayLayered).run(m + "/planes", PLANES);
      Case(base).mode(mode).unit().size(4, 4, 6, cudaArrayCubemap).span(-1, 1).run(m + "/cube", CUBE);
    }
    Case(base).size(5, 5, 18, cudaArrayCubemap | cudaArrayLayered).span(-1, 1).run(f + "cubes", CUBES);
    for (bool blend : {false, true}) {
      const std::string m = f + (blend ? "blended" : "nearest");
      Case(base).size(16, 12, 0).mips(4, blend).run(m, LEVEL);
      Case(base).size(16, 12, 0).mips(4, blend, 0.7f, 0.4f, 2.6f).run(m + "/base", PLANE);
      Case(base).size(8, 8, 4).mips(3, blend).run(m + "/3d", LEVEL_3D);
      Case(base).format(F, 32, 1, LEVELS).size(16, 12, 0).mips(4, blend, 0.7f, 0.4f, 2.6f).run(m + "/limits", LEVEL);
      if (!blend) Case(base).format(F, 32, 1, LEVELS).size(16, 12, 0).mips(4, blend).run(m + "/gradients", GRAD);
    }
  }
  Case().format(U, 32, 4, NOISE).run("surface/clamp", LOAD_CLAMP);
  Case().format(U, 32, 1, NOISE).run("surface/clamp/wide", LOAD_CLAMP);
  Case().format(U, 32, 1, NOISE).run("surface/zero/wide", LOAD_ZERO);
  Case().format(U, 16, 1, NOISE).size(3, 5, 0).run("surface/byte", LOAD_BYTE);
  Case().format(U, 32, 1, NOISE).size(7, 5, 3, cudaArrayLayered).run("surface/layers", LOAD_LAYERS);
  Case().format(U, 32, 1, NOISE).size(7, 5, 3).run("surface/query", SURFACE_QUERY);
  Case().format(S, 32, 1, NOISE).run("surface/reduce", REDUCE);
}
