#include "jobs/sg_disk.h"

#include <sys/statvfs.h>


sg_disk_t
sg_disk_measure(const char *path)
{
    struct statvfs fs;

    if (statvfs(path, &fs) != 0 || fs.f_blocks == 0) {
        return (sg_disk_t){ SG_DISK_UNKNOWN, SG_DISK_UNKNOWN };
    }

    /* Free blocks are of no use once the inodes have run out. */

    if (fs.f_files && fs.f_favail == 0) {
        fs.f_bavail = 0;
    }

    return (sg_disk_t){ (int64_t) (fs.f_bavail * fs.f_frsize),
                        (int64_t) (fs.f_blocks * fs.f_frsize) };
}
