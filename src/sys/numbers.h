/* System calls that are newer than some kernels' headers. */
#pragma once

enum {
    NR_uretprobe = 335,
    NR_uprobe = 336,
    NR_futex_waitv = 449,
    NR_set_mempolicy_home_node,
    NR_cachestat,
    NR_fchmodat2,
    NR_map_shadow_stack,
    NR_futex_wake,
    NR_futex_wait,
    NR_futex_requeue,
    NR_statmount,
    NR_listmount,
    NR_lsm_get_self_attr,
    NR_lsm_set_self_attr,
    NR_lsm_list_modules,
    NR_mseal,
    NR_setxattrat,
    NR_getxattrat,
    NR_listxattrat,
    NR_removexattrat,
    NR_open_tree_attr,
    NR_file_getattr,
    NR_file_setattr,
    NR_LIMIT,
    /* The shim's way into the door; the argument is the result so far. */
    NR_attend = 0x3fffffff,
};
