/*
 * The lookup that nginx's red-black tree leaves to its users.
 */

#ifndef SG_RBTREE_H
#define SG_RBTREE_H

#include <ngx_config.h>
#include <ngx_core.h>


/* NULL if no node has the key, or if the tree is still all zeroes. */
static ngx_inline ngx_rbtree_node_t *
sg_rbtree_find(const ngx_rbtree_t *tree, ngx_rbtree_key_t key)
{
    ngx_rbtree_node_t *node = tree->root;

    while (node != tree->sentinel && node->key != key) {
        node = key < node->key ? node->left : node->right;
    }

    return node == tree->sentinel ? NULL : node;
}

#endif
