// The x86 intrinsics, on random operands. Each line of output is one expression's bytes.
#include <immintrin.h>
#include <stdio.h>
#include <string.h>

void show(const char *, const void *, int);
void all(const int *words, const float *floats, const double *doubles);

#ifdef CALLEE
#define T(e) { __typeof__(e) result = e; show(#e, &result, sizeof result); }
#define LOAD(type, name, from) type name; memcpy(&name, from, sizeof name)
#define OPERANDS(bits, x, y, p, q, u, v) \
    LOAD(__m##bits##i, x, words); LOAD(__m##bits##i, y, words + 16); \
    LOAD(__m##bits, p, floats); LOAD(__m##bits, q, floats + 16); \
    LOAD(__m##bits##d, u, doubles); LOAD(__m##bits##d, v, doubles + 8)

void all(const int *words, const float *floats, const double *doubles) {
    int n = words[32];
    long m = (long)words[33] << 32 ^ words[34];
    __m128i count = _mm_cvtsi32_si128(n & 31);
    OPERANDS(128, i, j, f, g, d, e);
    T(_mm_packs_epi16(i, j)); T(_mm_packs_epi32(i, j)); T(_mm_packus_epi16(i, j));
    T(_mm_avg_epu8(i, j)); T(_mm_avg_epu16(i, j)); T(_mm_mulhi_epi16(i, j));
    T(_mm_mulhi_epu16(i, j)); T(_mm_madd_epi16(i, j)); T(_mm_sad_epu8(i, j));
    T(_mm_mul_epu32(i, j)); T(_mm_adds_epi8(i, j)); T(_mm_subs_epu16(i, j));
    T(_mm_sll_epi16(i, count)); T(_mm_srl_epi32(i, count)); T(_mm_sll_epi64(i, count));
    T(_mm_sra_epi16(i, count)); T(_mm_sra_epi32(i, count)); T(_mm_slli_epi32(i, 7));
    T(_mm_srli_epi64(i, n & 127)); T(_mm_srai_epi16(i, 300)); T(_mm_min_ps(f, g));
    T(_mm_max_ps(f, g)); T(_mm_min_ss(f, g)); T(_mm_max_ss(f, g)); T(_mm_cmplt_ss(f, g));
    T(_mm_cmpnle_ps(f, g)); T(_mm_min_pd(d, e)); T(_mm_max_sd(d, e)); T(_mm_cmpeq_sd(d, e));
    T(_mm_rcp_ps(f)); T(_mm_rcp_ss(f)); T(_mm_rsqrt_ss(f * f)); T(_mm_movemask_ps(f));
    T(_mm_movemask_pd(d)); T(_mm_movemask_epi8(i)); T(_mm_cvtss_si32(f)); T(_mm_cvttss_si64(f));
    T(_mm_cvtsd_si64(d)); T(_mm_cvtsd_ss(f, d)); T(_mm_cvtpd_ps(d)); T(_mm_cvtps_epi32(f));
    T(_mm_cvtpd_epi32(d)); T(_mm_cvttps_epi32(f)); T(_mm_comilt_ss(f, g)); T(_mm_ucomieq_sd(d, d));
    T(_mm_comige_sd(d, e)); T(_mm_ucomineq_ss(f, g));
#ifdef __SSE4_2__
    T(_mm_mulhrs_epi16(i, j)); T(_mm_maddubs_epi16(i, j)); T(_mm_shuffle_epi8(i, j));
    T(_mm_sign_epi8(i, j)); T(_mm_sign_epi16(i, j)); T(_mm_sign_epi32(i, j));
    T(_mm_hadd_epi16(i, j)); T(_mm_hadd_epi32(i, j)); T(_mm_hadds_epi16(i, j));
    T(_mm_hsub_epi16(i, j)); T(_mm_hsub_epi32(i, j)); T(_mm_hsubs_epi16(i, j));
    T(_mm_packus_epi32(i, j)); T(_mm_mul_epi32(i, j)); T(_mm_testz_si128(i, j));
    T(_mm_testc_si128(i, j)); T(_mm_testnzc_si128(i, j)); T(_mm_hadd_ps(f, g));
    T(_mm_hsub_ps(f, g)); T(_mm_addsub_ps(f, g)); T(_mm_dp_ps(f, g, 0x71)); T(_mm_round_ps(f, 9));
    T(_mm_round_ss(f, g, 10)); T(_mm_round_sd(d, e, 11)); T(_mm_blendv_ps(f, g, (__m128)i));
    T(_mm_blendv_pd(d, e, (__m128d)i)); T(_mm_blendv_epi8(i, j, (__m128i)f));
    T(_mm_insert_ps(f, g, 0x92)); T(_mm_mpsadbw_epu8(i, j, 5)); T(_mm_minpos_epu16(i));
    T(_mm_crc32_u8(n, m)); T(_mm_crc32_u16(n, m)); T(_mm_crc32_u32(n, m)); T(_mm_crc32_u64(n, m));
#endif
#ifdef __AVX2__
    OPERANDS(256, I, J, F, G, D, E);
    __m256i near = I & _mm256_set1_epi32(15), small = J & _mm256_set1_epi32(63);
    __m256i far = I & _mm256_set1_epi64x(7);
    T(_mm256_packs_epi16(I, J)); T(_mm256_packs_epi32(I, J)); T(_mm256_packus_epi16(I, J));
    T(_mm256_avg_epu8(I, J)); T(_mm256_avg_epu16(I, J)); T(_mm256_mulhi_epi16(I, J));
    T(_mm256_mulhi_epu16(I, J)); T(_mm256_madd_epi16(I, J)); T(_mm256_sad_epu8(I, J));
    T(_mm256_mul_epu32(I, J)); T(_mm256_adds_epi8(I, J)); T(_mm256_subs_epu16(I, J));
    T(_mm256_mulhrs_epi16(I, J)); T(_mm256_maddubs_epi16(I, J)); T(_mm256_shuffle_epi8(I, J));
    T(_mm256_sign_epi8(I, J)); T(_mm256_sign_epi16(I, J)); T(_mm256_sign_epi32(I, J));
    T(_mm256_hadd_epi16(I, J)); T(_mm256_hadd_epi32(I, J)); T(_mm256_hadds_epi16(I, J));
    T(_mm256_hsub_epi16(I, J)); T(_mm256_hsub_epi32(I, J)); T(_mm256_hsubs_epi16(I, J));
    T(_mm256_packus_epi32(I, J)); T(_mm256_permutevar8x32_epi32(I, J)); T(_mm256_testz_si256(I, J));
    T(_mm256_sll_epi16(I, count)); T(_mm256_srl_epi32(I, count)); T(_mm256_sll_epi64(I, count));
    T(_mm256_sra_epi16(I, count)); T(_mm256_sra_epi32(I, count)); T(_mm256_slli_epi32(I, 7));
    T(_mm256_srli_epi64(I, n & 127)); T(_mm256_srai_epi16(I, 300)); T(_mm256_sllv_epi32(I, small));
    T(_mm256_srlv_epi32(I, small)); T(_mm256_srav_epi32(I, small)); T(_mm256_srlv_epi64(I, small));
    T(_mm256_min_ps(F, G)); T(_mm256_hadd_ps(F, G)); T(_mm256_addsub_ps(F, G));
    T(_mm256_testz_ps(F, G)); T(_mm256_cmp_ps(F, G, 29)); T(_mm256_permutevar_ps(F, I));
    T(_mm256_permutevar_pd(D, I)); T(_mm256_permutevar8x32_ps(F, I));
    T(_mm256_fmaddsub_ps(F, G, F)); T(_mm256_fnmsub_pd(D, E, D)); T(_mm256_cvtpd_ps(D));
    T(_mm256_cvtps_ph(F, 1)); T(_mm_cvtps_ph(f, 0)); T(_mm256_movemask_epi8(I));
    T(_mm256_blendv_epi8(I, J, small - I)); T(_mm256_maskload_ps(floats, I));
    T(_mm_maskload_pd(doubles, i)); T(_mm256_maskload_epi32(words, J));
    T(_mm256_i32gather_ps(floats, near, 4)); T(_mm256_mask_i32gather_epi32(J, words, near, I, 2));
    T(_mm256_i64gather_epi32(words, far, 8));
    T(_mm256_mask_i32gather_pd(D, doubles, _mm256_castsi256_si128(near), E, 8));
    T(_mm_i64gather_ps(floats, _mm256_castsi256_si128(far), 4)); T(_pdep_u64(m, n));
    T(_pext_u32(n, m)); T(_bzhi_u64(m, n & 127)); T(_bextr_u32(n, 3, m & 31));
    __m256 stored = G;
    _mm256_maskstore_ps((float *)&stored, I, F);
    T(stored);
#endif
#ifdef __AVX512F__
    OPERANDS(512, X, Y, P, Q, U, V);
    __m512i within = X & _mm512_set1_epi32(15);
    T(_mm512_packs_epi16(X, Y)); T(_mm512_packs_epi32(X, Y)); T(_mm512_packus_epi16(X, Y));
    T(_mm512_avg_epu8(X, Y)); T(_mm512_avg_epu16(X, Y)); T(_mm512_mulhi_epi16(X, Y));
    T(_mm512_mulhi_epu16(X, Y)); T(_mm512_madd_epi16(X, Y)); T(_mm512_sad_epu8(X, Y));
    T(_mm512_mul_epu32(X, Y)); T(_mm512_adds_epi8(X, Y)); T(_mm512_subs_epu16(X, Y));
    T(_mm512_mulhrs_epi16(X, Y)); T(_mm512_maddubs_epi16(X, Y)); T(_mm512_shuffle_epi8(X, Y));
    T(_mm512_permutexvar_epi16(X, Y)); T(_mm512_permutexvar_epi32(X, Y));
    T(_mm512_permutexvar_epi64(X, Y)); T(_mm512_sllv_epi16(X, Y)); T(_mm512_rolv_epi32(X, Y));
    T(_mm512_cmplt_epu8_mask(X, Y)); T(_mm512_test_epi32_mask(X, Y)); T(_mm512_sll_epi16(X, count));
    T(_mm512_srl_epi32(X, count)); T(_mm512_sll_epi64(X, count)); T(_mm512_sra_epi16(X, count));
    T(_mm512_sra_epi32(X, count)); T(_mm512_slli_epi32(X, 7)); T(_mm512_srli_epi64(X, n & 127));
    T(_mm512_srai_epi16(X, 300)); T(_mm512_min_ps(P, Q)); T(_mm512_max_ps(P, Q));
    T(_mm512_scalef_ps(P, Q)); T(_mm512_sra_epi64(X, count)); T(_mm512_permutex2var_ps(P, X, Q));
    T(_mm512_permutex2var_epi16(X, Y, X + Y)); T(_mm512_ternarylogic_epi64(X, Y, X + Y, 0xca));
    T(_mm512_conflict_epi32(within)); T(_mm512_mask_add_ps(P, n, P, Q)); T(_mm512_rcp14_ps(P));
    T(_mm512_maskz_rsqrt14_ps(n, P * P)); T(_mm512_roundscale_ps(P, 0x11));
    T(_mm512_mask_cvtps_epi32(X, n, P)); T(_mm512_cvtpd_ps(U)); T(_mm512_cvtps_ph(P, 0));
    T(_mm512_mask_cvtepi32_epi8(i, n, X)); T(_mm512_cmp_ps_mask(P, Q, 17));
    T(_mm512_mask_cmp_pd_mask(n, U, V, 13)); T(_mm512_maskz_loadu_epi8(m, words));
    T(_mm512_mask_expandloadu_ps(P, n, floats)); T(_mm512_mask_compress_epi32(X, n, Y));
    T(_mm512_maskz_expand_pd(n, U)); T(_mm512_mask_i32gather_ps(P, n, within, floats, 4));
    T(_mm512_reduce_add_epi32(X)); T(_mm512_reduce_max_ps(P));
    __m512 packed = Q, scattered = Q;
    _mm512_mask_compressstoreu_ps(&packed, n, P);
    _mm512_mask_i32scatter_ps(&scattered, n, within, P, 4);
    T(packed); T(scattered);
#endif
}
#else
void show(const char *name, const void *bytes, int count) {
    printf("%s ", name);
    while (count--) printf("%02x", ((const unsigned char *)bytes)[count]);
    puts("");
}

int main(void) {
    unsigned long state = 1;
    for (int round = 0; round < 20; round++) {
        int words[35];
        float floats[35];
        double doubles[35];
        for (int at = 0; at < 35; at++) {
            state = state * 6364136223846793005 + 1442695040888963407;
            words[at] = (int)(state >> 32) >> round % 4 * 8;
            floats[at] = (short)(state >> 20) / 512.0f;
            doubles[at] = (int)(state >> 16) / 4096.0;
        }
        all(words, floats, doubles);
    }
}
#endif
