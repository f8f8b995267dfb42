# TCGA breast cancer: 1,088 patients. Downloaded once.
_target_: survlab.data.datasets.published.TcgaBrca
name: tcga_brca
