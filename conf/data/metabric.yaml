# METABRIC breast cancer: 1,904 patients. Downloaded once.
_target_: survlab.data.datasets.published.Metabric
name: metabric
