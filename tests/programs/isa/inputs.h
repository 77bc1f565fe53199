// What an instruction form is, and the seeded inputs that it runs on: edge values crossed, then shaped random ones.
#pragma once
#include <math.h>
#include <stdio.h>
#include <string.h>

#ifndef SEED
#define SEED 1
#endif

typedef unsigned char u8;
typedef signed char s8;
typedef unsigned short u16;
typedef short s16;
typedef unsigned u32;
typedef int s32;
typedef unsigned long long u64;
typedef long long s64;
typedef long double real;

// ---- Kinds of value. A kind picks an operand's inputs, and says whether a result's NaNs are canonicalised.
// H2 and B2 are f16x2 and bf16x2; CNT is a shift count, POS is 0..255, BIT is 0 or 1, RND is 64 uniform bits.
enum Kind { NONE, I16, I32, I64, F16, BF16, F32, F64, H2, B2, CNT, POS, BIT, RND };
#define T_I16 u16
#define T_I32 u32
#define T_I64 u64
#define T_F16 u16
#define T_BF16 u16
#define T_F32 float
#define T_F64 double
#define T_H2 u32
#define T_B2 u32
#define T_CNT u32
#define T_POS u32
#define T_BIT u32
#define C_I16 "h"
#define C_I32 "r"
#define C_I64 "l"
#define C_F16 "h"
#define C_BF16 "h"
#define C_F32 "f"
#define C_F64 "d"
#define C_H2 "r"
#define C_B2 "r"
#define C_CNT "r"
#define C_POS "r"
#define C_BIT "r"

static bool is_float(Kind k) { return k >= F16 && k <= F64; }
static Kind element(Kind k) { return k == H2 ? F16 : k == B2 ? BF16 : k; }
static int width(Kind k) { return k == I16 || k == F16 || k == BF16 ? 16 : k == I64 || k == F64 || k == RND ? 64 : 32; }
static u64 ones(int n) { return n >= 64 ? ~0ull : (1ull << n) - 1; }

struct Format {
  int m, bias;  // fraction bits, exponent bias
  u64 sign, inf, one;
  Format(Kind k) : m(k == F16 ? 10 : k == BF16 ? 7 : k == F32 ? 23 : 52), bias((int)ones(width(k) - m - 2)),
                   sign(1ull << (width(k) - 1)), inf(sign - 1 - ones(m)), one((u64)bias << m) {}
  bool is_nan(u64 x) const { return (x & (sign - 1)) > inf; }
  real decode(u64 x) const {
    int e = (int)((x & inf) >> m);
    real v = is_nan(x) ? NAN : (x & inf) == inf ? INFINITY : ldexpl((x & ones(m)) | (u64)(e > 0) << m, (e ? e : 1) - bias - m);
    return x & sign ? -v : v;
  }
  u64 encode(double v) const {  // rounds toward zero
    u64 s = signbit(v) ? sign : 0;
    if (isnan(v)) return sign - 1;
    if (isinf(v) || v == 0) return s | (v == 0 ? 0 : inf);
    int e = ilogb(v) < 1 - bias ? 1 - bias : ilogb(v);
    return s | (e > bias ? inf - 1 : ((u64)(e + bias - 1) << m) + (u64)ldexp(fabs(v), m - e));
  }
  real ulp(real v) const { return ldexpl(1, (v == 0 || ilogbl(v) < 1 - bias ? 1 - bias : ilogbl(v)) - m); }
};

static u64 canonical(Kind k, u64 x) {
  if (element(k) != k) return canonical(element(k), x & 0xffff) | canonical(element(k), x >> 16 & 0xffff) << 16;
  return is_float(k) && Format(k).is_nan(x) ? Format(k).sign - 1 : x;
}

// ---- Inputs. They depend only on SEED and the operand kinds, never on the host's maths library.
struct Rng {
  u64 state;
  u64 next() {
    u64 x = state += 0x9e3779b97f4a7c15ull;
    for (int i = 0; i < 3; i++) x = (x ^ x >> 31) * 0xd1342543de82ef95ull;
    return x ^ x >> 32;
  }
  int below(int n) { return (int)(next() % n); }
  u64 shaped(int bits) {  // half of the time, ends on or next to a rounding tie
    u64 x = next();
    int cut = below(bits), how = below(8);
    if (how < 4) x = (x & ~ones(cut + 1)) + (1ull << cut) + (how == 0) - (how == 1);
    return x & ones(bits);
  }
};

struct Edges {  // most important first: forms with several operands cross only the head of the list
  u64 v[160];
  int n = 0;
  template <class... T> void add(T... x) { const u64 list[] = {(u64)x...}; for (u64 y : list) v[n++] = y; }
  Edges(Kind k) {
    if (k == BIT) add(0, 1);
    else if (k == CNT) add(0, 1, 31, 32, 33, 64, -1, 16, 15, 17, 63, 65, 7, 8, 255, 256, 257, 0x10001, 1u << 31, 24);
    else if (k == POS) add(0, 1, 31, 32, 8, 63, 64, 255, 15, 16, 33, 65, 24, 128);
    else if (is_float(k)) {
      Format f(k);
      u64 s = f.sign, normal = 1ull << f.m;
      add(0, s | f.one, f.inf, f.inf | normal / 2, s, 1, f.inf - 1, f.one + 1, f.one, s | f.inf, s | (normal - 1), normal,
          s | (f.inf - 1), f.one - 1, f.encode(ldexp(1, -f.m - 1)), s | f.inf | 1, f.encode(.5), f.encode(3), s | (normal + 1), f.encode(2));
      const double ties[] = {1.5, 2.5, 127.5, 128.5, 255.5, 32767.5, 65504, 65519, 65520, 2147483647.5, 1 + 1. / 256, 1 + 3. / 256,
                             1 + 1. / 2048, 1 + 3. / 2048, 1 + 1. / (1 << 24), 1 + 3. / (1 << 24)};
      for (double t : ties) add(f.encode(t), f.encode(-t));
      const int powers[] = {-150, -149, -126, -25, -24, -14, -1, 7, 8, 15, 16, 23, 31, 32, 52, 63, 64, 128};
      for (int p : powers)
        if (u64 x = f.encode(ldexp(1, p))) add(x, x - 1, s | x, s | (x + 1));
    } else {
      u64 top = 1ull << (width(k) - 1), half = 1ull << width(k) / 2;
      add(0, 1, -1, top, top - 1, 2, half - 1, top + 1, -2, 3, -7, half, half / 2, 0x7f, 0x80, 0x7fffff, 0x800000, 0xffffff,
          0x5555555555555555, 0xaaaaaaaaaaaaaaaa, 65504, 65519, 65520);
      const int powers[] = {7, 8, 11, 15, 16, 24, 31, 32, 53};
      for (int p : powers) add((1ll << p) - 1, 1ll << p, (1ll << p) + 1, (1ll << p) + 3, -(1ll << p), -(1ll << p) - 1);
      add((1ll << 60) + (1ll << 36) + 1, (1 << 30) + (1 << 22) + 1);  // catch double rounding
    }
    for (int i = 0; i < n; i++) v[i] &= ones(width(k));
  }
};

// One pseudo-random operand. A row's operands share `mode` (0..7), so that their magnitudes interact.
static u64 draw(Rng &r, Kind k, const Edges &edges, int mode, bool first) {
  int w = width(k);
  if (k == RND) return r.next();
  if (k == BIT) return r.below(2);
  if (mode == 7) return edges.v[r.below(edges.n)];
  if (k == CNT || k == POS) return r.below(mode < 4 ? 33 : 70);
  if (mode == 0 || (mode < 3 && !is_float(k))) return r.next() & ones(w);
  bool negative = r.below(2);
  if (!is_float(k)) {
    u64 x = r.shaped(1 + r.below(w));
    return (negative ? -x : x) & ones(w);
  }
  Format f(k);
  int e = f.bias - 3 + r.below(6), most = 2 * f.bias;
  if (mode == 3) e = f.bias - 26 + r.below(44);
  if (mode == 4 && (first || r.below(2))) e = r.below(3);
  if (mode == 5 && (first || r.below(2))) e = most - r.below(3);
  if (mode == 6) e = f.bias - 2 + r.below(f.bias < 67 ? f.bias : 67);
  return (negative ? f.sign : 0) | (u64)(e < 0 ? 0 : e > most ? most : e) << f.m | r.shaped(f.m);
}

// ---- Forms. A thread owns one row: four 64-bit inputs and `count` 64-bit results, which start as zero.
enum { MAX_ROWS = 1024, MAX_RESULTS = 8 };
typedef void (*Entry)(const u64 *in, u64 *out);

struct Form {
  const char *name;
  Kind result, operand[4];
  int arity, blocks, threads = 128, count = 1, shared_bytes = 0, listed = 0;
  double low[2] = {}, high[2] = {};
  const double *list = nullptr;
  void (*fix)(u64 *row) = nullptr;
  real (*reference)(real a, real b) = nullptr;
  real (*tolerance)(real a, real r, real ulp) = nullptr;
  Entry entry = nullptr;
  bool on_host = false;

  Form(const char *name = "", Kind d = NONE, Kind a = RND, Kind b = NONE, Kind c = NONE, Kind e = NONE)
      : name(name), result(d), operand{a, b, c, e}, arity(1 + !!b + !!c + !!e), blocks(a == RND ? 1 : arity == 1 ? 2 : 5) {}
  int rows() const { return blocks * threads; }
  Form &grid(int b, int t) { blocks = b, threads = t; return *this; }
  Form &results(int n) { count = n; return *this; }
  Form &dynamic_shared(int bytes) { shared_bytes = bytes; return *this; }
  Form &adjust(void (*f)(u64 *)) { fix = f; return *this; }  // steers rows away from undefined cases
  Form &range(double a0, double a1, double b0 = 0, double b1 = 0) { low[0] = a0, high[0] = a1, low[1] = b0, high[1] = b1; return *this; }
  template <int N> Form &values(const double (&v)[N]) { list = v, listed = N; return grid(1, arity == 1 ? N : N * N); }
  Form &bound(real (*ref)(real, real), real (*tol)(real, real, real)) { reference = ref, tolerance = tol; return *this; }
};
// Checks |result - r| <= tol instead of hashing, where r = ref(a, b) and ulp is the result format's spacing at r.
#define BOUND(ref, tol) .bound([](real a, real b) -> real { return ref; }, [](real a, real r, real ulp) -> real { return tol; })

static Form forms[512];
static int form_count;
static int enrol(Form f, Entry entry, bool on_host) {
  f.entry = entry, f.on_host = on_host;
  forms[form_count] = f;
  return form_count++;
}

static void make_inputs(const Form &f, u64 *in) {
  Rng r = {SEED * 1000003ull};
  const int head = f.arity == 1 ? 160 : f.arity == 2 ? 18 : f.arity == 3 ? 7 : 4;
  const Edges edges[] = {element(f.operand[0]), element(f.operand[1]), element(f.operand[2]), element(f.operand[3])};
  int size[4], crossed = 1;
  for (int k = 0; k < f.arity; k++) crossed *= size[k] = edges[k].n < head ? edges[k].n : head;
  if (f.operand[0] == RND || crossed >= f.rows()) crossed = 0;
  for (int i = 0; i < f.rows(); i++) {
    u64 *row = in + 4 * i;
    int mode = r.below(8), rest = i;
    for (int k = 0; k < f.arity; k++) {
      Kind kind = f.operand[k], e = element(kind);
      int n = f.list ? f.listed : size[k];
      if (f.list) row[k] = is_float(e) ? Format(e).encode(f.list[rest % n]) : (u64)(s64)f.list[rest % n] & ones(width(e));
      else if (k < 2 && f.low[k] < f.high[k]) row[k] = Format(e).encode(fma(ldexp(r.next() >> 11, -53), f.high[k] - f.low[k], f.low[k]));
      else if (i < crossed) row[k] = edges[k].v[rest % n];
      else if (k == 1 && kind == f.operand[0] && kind >= I16 && kind <= F64 && i % 8 == 0) {  // near +-operand 0
        row[1] = (row[0] + r.below(3) - 1) & ones(width(e));
        row[1] ^= (u64)r.below(2) << (width(e) - 1);
      } else row[k] = draw(r, e, edges[k], mode, k == 0);
      if (e != kind) row[k] |= draw(r, e, edges[k], mode, k == 0) << 16;
      rest /= n;
    }
    if (f.fix) f.fix(row);
  }
}
