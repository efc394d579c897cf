# What `mmpretrain.list_models` and `get_model` know of this package. No weights are published.
Models:
  - Name: clevit_swinb_cotton80
    Config: clevit_swinb_cotton80.py
    Results: [{Task: Image Classification, Dataset: Cotton80, Metrics: null}]
  - Name: clevit_swinb_custom
    Config: clevit_swinb_custom.py
    Results: [{Task: Image Classification, Dataset: Custom, Metrics: null}]
  - Name: clevit_swinb_soyageing_r1
    Config: clevit_swinb_soyageing_r1.py
    Results: [{Task: Image Classification, Dataset: SoyAgeing, Metrics: null}]
  - Name: clevit_swinb_soyageing_r3
    Config: clevit_swinb_soyageing_r3.py
    Results: [{Task: Image Classification, Dataset: SoyAgeing, Metrics: null}]
  - Name: clevit_swinb_soyageing_r4
    Config: clevit_swinb_soyageing_r4.py
    Results: [{Task: Image Classification, Dataset: SoyAgeing, Metrics: null}]
  - Name: clevit_swinb_soyageing_r5
    Config: clevit_swinb_soyageing_r5.py
    Results: [{Task: Image Classification, Dataset: SoyAgeing, Metrics: null}]
  - Name: clevit_swinb_soyageing_r6
    Config: clevit_swinb_soyageing_r6.py
    Results: [{Task: Image Classification, Dataset: SoyAgeing, Metrics: null}]
  - Name: clevit_swinb_soygene
    Config: clevit_swinb_soygene.py
    Results: [{Task: Image Classification, Dataset: SoyGene, Metrics: null}]
  - Name: clevit_swinb_soyglobal
    Config: clevit_swinb_soyglobal.py
    Results: [{Task: Image Classification, Dataset: SoyGlobal, Metrics: null}]
  - Name: clevit_swinb_soylocal
    Config: clevit_swinb_soylocal.py
    Results: [{Task: Image Classification, Dataset: SoyLocal, Metrics: null}]
  - Name: gaeor_swinb_cotton80
    Config: gaeor_swinb_cotton80.py
    Results: [{Task: Image Classification, Dataset: Cotton80, Metrics: null}]
  - Name: gaeor_swinb_custom
    Config: gaeor_swinb_custom.py
    Results: [{Task: Image Classification, Dataset: Custom, Metrics: null}]
  - Name: gaeor_swinb_soyageing_r1
    Config: gaeor_swinb_soyageing_r1.py
    Results: [{Task: Image Classification, Dataset: SoyAgeing, Metrics: null}]
  - Name: gaeor_swinb_soyageing_r3
    Config: gaeor_swinb_soyageing_r3.py
    Results: [{Task: Image Classification, Dataset: SoyAgeing, Metrics: null}]
  - Name: gaeor_swinb_soyageing_r4
    Config: gaeor_swinb_soyageing_r4.py
    Results: [{Task: Image Classification, Dataset: SoyAgeing, Metrics: null}]
  - Name: gaeor_swinb_soyageing_r5
    Config: gaeor_swinb_soyageing_r5.py
    Results: [{Task: Image Classification, Dataset: SoyAgeing, Metrics: null}]
  - Name: gaeor_swinb_soyageing_r6
    Config: gaeor_swinb_soyageing_r6.py
    Results: [{Task: Image Classification, Dataset: SoyAgeing, Metrics: null}]
  - Name: gaeor_swinb_soygene
    Config: gaeor_swinb_soygene.py
    Results: [{Task: Image Classification, Dataset: SoyGene, Metrics: null}]
  - Name: gaeor_swinb_soyglobal
    Config: gaeor_swinb_soyglobal.py
    Results: [{Task: Image Classification, Dataset: SoyGlobal, Metrics: null}]
  - Name: gaeor_swinb_soylocal
    Config: gaeor_swinb_soylocal.py
    Results: [{Task: Image Classification, Dataset: SoyLocal, Metrics: null}]
  - Name: gaeor_swint_custom
    Config: gaeor_swint_custom.py
    Results: [{Task: Image Classification, Dataset: Custom, Metrics: null}]
  - Name: gaeor_swint_demo
    Config: gaeor_swint_demo.py
    Results: [{Task: Image Classification, Dataset: Custom, Metrics: null}]
  - Name: transfg_vitb_224
    Config: transfg_vitb_224.py
    Results: [{Task: Image Classification, Dataset: Custom, Metrics: null}]
  - Name: transfg_vitb_cars
    Config: transfg_vitb_cars.py
    Results: [{Task: Image Classification, Dataset: Stanford Cars, Metrics: null}]
  - Name: transfg_vitb_cub
    Config: transfg_vitb_cub.py
    Results: [{Task: Image Classification, Dataset: CUB-200-2011, Metrics: null}]
  - Name: transfg_vitb_custom
    Config: transfg_vitb_custom.py
    Results: [{Task: Image Classification, Dataset: Custom, Metrics: null}]
  - Name: transfg_vitb_dogs
    Config: transfg_vitb_dogs.py
    Results: [{Task: Image Classification, Dataset: Stanford Dogs, Metrics: null}]
  - Name: transfg_vitb_inat2017
    Config: transfg_vitb_inat2017.py
    Results: [{Task: Image Classification, Dataset: iNat2017, Metrics: null}]
  - Name: transfg_vitb_nabirds
    Config: transfg_vitb_nabirds.py
    Results: [{Task: Image Classification, Dataset: NABirds, Metrics: null}]
