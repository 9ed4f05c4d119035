"""The CUDA back end: PTX for one robot in each GPU thread."""
