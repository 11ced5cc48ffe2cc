#pragma once

namespace peermem {

inline constexpr unsigned bytes_per_gpu_thread = 16;

// The driver compiles this for whichever GPU it has, from Volta on. Each thread takes two words of the
// pattern. A thread that finds a wrong byte stores its offset in *wrong_at; any one of them will do.
inline constexpr const char* pattern_ptx = R"(
.version 6.0
.target sm_70
.address_size 64

.visible .entry fill(.param .u64 base, .param .u64 length, .param .u64 start, .param .u64 step,
                     .param .u64 wrong_at)
{
    .reg .pred %p;
    .reg .u32 %block, %width, %thread;
    .reg .u64 %word, %offset, %left, %at, %step, %low, %high, %carry;

    mov.u32 %block, %ctaid.x;
    mov.u32 %width, %ntid.x;
    mov.u32 %thread, %tid.x;
    cvt.u64.u32 %word, %thread;
    mad.wide.u32 %word, %block, %width, %word;
    shl.b64 %word, %word, 1;
    shl.b64 %offset, %word, 3;
    ld.param.u64 %left, [length];
    setp.ge.u64 %p, %offset, %left;
    @%p ret;

    sub.u64 %left, %left, %offset;
    ld.param.u64 %at, [base];
    cvta.to.global.u64 %at, %at;
    add.u64 %at, %at, %offset;
    ld.param.u64 %low, [start];
    ld.param.u64 %step, [step];
    mad.lo.u64 %low, %word, %step, %low;
    add.u64 %high, %low, %step;
    setp.lt.u64 %p, %left, 16;
    @%p bra tail;
    st.global.v2.u64 [%at], {%low, %high};
    ret;

tail:
    st.global.u8 [%at], %low;
    shr.u64 %low, %low, 8;
    shl.b64 %carry, %high, 56;
    or.b64 %low, %low, %carry;
    shr.u64 %high, %high, 8;
    add.u64 %at, %at, 1;
    sub.u64 %left, %left, 1;
    setp.ne.u64 %p, %left, 0;
    @%p bra tail;
    ret;
}

.visible .entry check(.param .u64 base, .param .u64 length, .param .u64 start, .param .u64 step,
                      .param .u64 wrong_at)
{
    .reg .pred %p;
    .reg .u32 %block, %width, %thread;
    .reg .u64 %word, %offset, %left, %at, %step, %low, %high, %carry, %seen_low, %seen_high;

    mov.u32 %block, %ctaid.x;
    mov.u32 %width, %ntid.x;
    mov.u32 %thread, %tid.x;
    cvt.u64.u32 %word, %thread;
    mad.wide.u32 %word, %block, %width, %word;
    shl.b64 %word, %word, 1;
    shl.b64 %offset, %word, 3;
    ld.param.u64 %left, [length];
    setp.ge.u64 %p, %offset, %left;
    @%p ret;

    sub.u64 %left, %left, %offset;
    ld.param.u64 %at, [base];
    cvta.to.global.u64 %at, %at;
    add.u64 %at, %at, %offset;
    ld.param.u64 %low, [start];
    ld.param.u64 %step, [step];
    mad.lo.u64 %low, %word, %step, %low;
    add.u64 %high, %low, %step;
    setp.lt.u64 %p, %left, 16;
    @%p bra tail;
    // Volatile, since the adapter writes behind the back of the first-level cache.
    ld.volatile.global.v2.u64 {%seen_low, %seen_high}, [%at];
    setp.eq.u64 %p, %seen_low, %low;
    setp.eq.and.u64 %p, %seen_high, %high, %p;
    @%p ret;
    bra wrong;

tail:
    ld.volatile.global.u8 %seen_low, [%at];
    and.b64 %carry, %low, 255;
    setp.ne.u64 %p, %seen_low, %carry;
    @%p bra wrong;
    shr.u64 %low, %low, 8;
    shl.b64 %carry, %high, 56;
    or.b64 %low, %low, %carry;
    shr.u64 %high, %high, 8;
    add.u64 %at, %at, 1;
    sub.u64 %left, %left, 1;
    setp.ne.u64 %p, %left, 0;
    @%p bra tail;
    ret;

wrong:
    ld.param.u64 %at, [wrong_at];
    cvta.to.global.u64 %at, %at;
    st.global.u64 [%at], %offset;
    ret;
}
)";

}  // namespace peermem
